/* Numbers as people and spreadsheets write them: 1234.5, 1234,5, 1,234.5, 1.234,5, 1 234,5. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum decimal_mark { MARK_UNKNOWN = 0, MARK_POINT = 1, MARK_COMMA = 2 };
enum number_verdict { NUMBER_OK, NUMBER_AMBIGUOUS, NUMBER_INVALID };
enum { NUMBER_BYTES_MAX = 400 };

struct number {
    enum decimal_mark mark; /* what its points and commas show the mark to be */
    size_t whole_digits, fraction_digits;
    bool is_grouped, has_exponent;
    char plain[NUMBER_BYTES_MAX + 1]; /* with a point, and no signs between thousands */
};

/* With MARK_UNKNOWN, 1,234 and 1.234 are ambiguous. */
enum number_verdict number_text_read(const char *text, enum decimal_mark mark, struct number *number);

/* Writes 1.2e3 as 1200, digit for digit. It changes nothing if that would be too long. */
void number_text_drop_exponent(struct number *number);
