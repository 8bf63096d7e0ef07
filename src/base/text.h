/* C strings that people wrote, or will read. Any thread. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/bytes.h"

/* These return new strings, which the caller frees. */
__attribute__((returns_nonnull, format(printf, 1, 2))) char *text_format(const char *format, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *text_format_list(const char *format,
                                                                              va_list arguments);
__attribute__((returns_nonnull)) char *text_trimmed(const char *text, size_t length);
__attribute__((returns_nonnull)) char *text_printable(const char *text); /* as text_escape() writes it */

/* The next item of a list with commas, trimmed, as a new string. It moves `*rest` on, to NULL after the last
 * item, and then returns NULL. An empty list has one empty item. */
char *text_take_item(const char **rest);

/* Writes valid UTF-8 with no control characters, in any locale: each other byte becomes \xNN. */
#define TEXT_ESCAPED_SIZE(length) ((length)*4 + 1)
void text_escape(char *escaped, struct bytes bytes);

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
