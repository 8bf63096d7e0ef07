/* Users' bytes, paragraphs, JSON and quantities, written so that they stay text. Any thread. */
#pragma once

#include "base/bytes.h"

#include <jansson.h>
#include <stdio.h>

/* As text_escape() writes them. */
void print_escaped(FILE *stream, struct bytes bytes);

/* How many columns print_escaped() writes, in the UTF-8 locale that `baton` sets. */
size_t print_escaped_width(struct bytes bytes);

/* Writes the text and a newline. The stream's line must already be `indent` columns long, and further lines
 * are indented as far. Lines break at a space, or else between a ThreadConfig's entries, or else anywhere. */
void print_wrapped(FILE *stream, const char *text, size_t indent, size_t columns);

/* One word of a command to paste, in quotes if a shell needs them. The caller frees it. */
char *print_shell_word(const char *word);

/* "s", unless the count is 1. */
const char *print_plural(uint64_t count);

/* A JSON string if the bytes are UTF-8, else {"base64": "..."}. */
json_t *print_bytes_to_json(struct bytes bytes);

/* On standard output, with a newline. Takes over the reference. */
void print_json(json_t *value);

/* Lives to the end of the expression: printf("%s", quantity_count(n).text). */
struct quantity {
    char text[24];
};

struct quantity quantity_count(double count); /* 950, 12.5k, 3.20M */
struct quantity quantity_bytes(double bytes); /* 950 B, 12.5 KiB */
struct quantity quantity_duration(double ns); /* 950 ns, 12.5 us, 3.20 s, 5m07s, 2h05m */
