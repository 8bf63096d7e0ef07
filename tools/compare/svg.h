/* What the HTML report's pictures are drawn with. Colours are CSS classes, so that they follow the reader's
 * light or dark theme. Any thread. */
#pragma once

#include <stdio.h>

struct box {
    double x, y, width, height;
};

/* Maps values from `low` to `high` onto coordinates from `start` to `end`. */
struct axis {
    double low, high;
    double step; /* between ticks; 0 on a logarithmic axis */
    double start, end;
};

/* Any bytes, as the text of an element or of a quoted attribute. */
void svg_escape(FILE *out, const char *bytes);

void svg_open(FILE *out, double width, double height, const char *description);
void svg_close(FILE *out);

/* `tooltip` may be NULL. */
void svg_rect(FILE *out, struct box box, const char *classes, const char *tooltip);
void svg_dot(FILE *out, double x, double y, double radius, const char *classes, const char *tooltip);
void svg_line(FILE *out, double x1, double y1, double x2, double y2, const char *classes);

/* `y` is the middle of the letters. The classes "middle" and "end" align it. */
void svg_text(FILE *out, double x, double y, const char *classes, const char *text);

/* From 0 to a round number that is at least `highest`. */
struct axis axis_linear(double highest, double start, double end);
/* Whole decades that cover both. */
struct axis axis_logarithmic(double lowest, double highest, double start, double end);

double axis_position(const struct axis *axis, double value);
unsigned axis_tick_count(const struct axis *axis);
double axis_tick(const struct axis *axis, unsigned index);
