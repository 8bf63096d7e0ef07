/* Small pieces of the reports' wording. Any thread. */
#pragma once

#include "common/print.h"

/* A string that is written with stdio. */
struct phrase {
    FILE *stream;
    char *data;
    size_t length;
};

FILE *phrase_open(struct phrase *phrase);

/* The caller frees the string. */
char *phrase_close(struct phrase *phrase);

/* "-" for NAN. */
struct quantity phrase_microseconds(double us);
struct quantity phrase_rate(double per_second);
struct quantity phrase_percent(double share);
/* "1.00k" becomes "1k", for a number that is round by design. */
struct quantity phrase_trimmed(struct quantity quantity);
/* About three significant digits, and never an exponent. */
struct quantity phrase_number(double number);
