/* Colour and progress bars, which appear only on a terminal. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum style { STYLE_RESET, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_GREEN, STYLE_YELLOW, STYLE_CYAN };

/* False if NO_COLOR is set. */
bool terminal_wants_colour(void);

/* The escape sequence, or "" if `stream` is no terminal or colour is not wanted. */
const char *terminal_style(FILE *stream, enum style style);

/* 100 if `stream` is no terminal. */
int terminal_columns(FILE *stream);

/* One line on standard error. All zeros is a bar that is not shown yet. */
struct progress {
    uint64_t drawn_ns;
};

/* `fraction` is from 0 to 1, and `detail` follows the bar. Call it as often as you like: it draws ten times a
 * second. */
void progress_draw(struct progress *progress, const char *label, double fraction, const char *detail);
/* The same, for work whose end is not known. */
void progress_draw_count(struct progress *progress, const char *label, uint64_t count, const char *unit);
void progress_clear(struct progress *progress);
