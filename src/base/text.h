/* C strings that people wrote, or will read. Any thread. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* These return new strings, which the caller frees. */
__attribute__((returns_nonnull, format(printf, 1, 2))) char *text_format(const char *format, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *text_format_list(const char *format,
                                                                              va_list arguments);
__attribute__((returns_nonnull)) char *text_trimmed(const char *text, size_t length);
/* Valid UTF-8 with no control characters: any other byte becomes \xNN. */
__attribute__((returns_nonnull)) char *text_printable(const char *text);

const char *text_skip_blanks(const char *text);

/* Whether the first `length` bytes of `text` are `word`, in any letter case. */
bool text_is(const char *text, size_t length, const char *word);

/* Finds the known word that a misspelt one most likely meant. Start with only `misspelt` set. */
struct suggestion {
    const char *misspelt;
    const char *best; /* NULL while nothing is close */
    size_t distance;
};

void text_consider(struct suggestion *suggestion, const char *known);
