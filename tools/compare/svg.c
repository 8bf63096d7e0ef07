#include "compare/svg.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>

enum { TICKS_WANTED = 6 };

void svg_escape(FILE *out, const char *bytes)
{
    char *text = text_printable(bytes);
    for (const char *c = text; *c; c++) {
        const char *entity = *c == '&'   ? "&amp;"
                             : *c == '<' ? "&lt;"
                             : *c == '>' ? "&gt;"
                             : *c == '"' ? "&quot;"
                                         : NULL;
        entity ? fputs(entity, out) : fputc(*c, out);
    }
    free(text);
}

void svg_open(FILE *out, double width, double height, const char *description)
{
    fprintf(out, "<svg viewBox=\"0 0 %.0f %.0f\" role=\"img\" aria-label=\"", width, height);
    svg_escape(out, description);
    fputs("\">\n", out);
}

void svg_close(FILE *out)
{
    fputs("</svg>\n", out);
}

static void close_shape(FILE *out, const char *element, const char *classes, const char *tooltip)
{
    fprintf(out, " class=\"%s\">", classes);
    if (tooltip) {
        fputs("<title>", out);
        svg_escape(out, tooltip);
        fputs("</title>", out);
    }
    fprintf(out, "</%s>\n", element);
}

void svg_rect(FILE *out, struct box box, const char *classes, const char *tooltip)
{
    fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" rx=\"%.1f\"", box.x, box.y,
            fmax(box.width, 0), box.height, fmin(box.height / 8, 7));
    close_shape(out, "rect", classes, tooltip);
}

void svg_dot(FILE *out, double x, double y, double radius, const char *classes, const char *tooltip)
{
    fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\"", x, y, radius);
    close_shape(out, "circle", classes, tooltip);
}

void svg_line(FILE *out, double x1, double y1, double x2, double y2, const char *classes)
{
    fprintf(out, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"", x1, y1, x2, y2);
    close_shape(out, "line", classes, NULL);
}

void svg_text(FILE *out, double x, double y, const char *classes, const char *text)
{
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" class=\"%s\">", x, y, classes);
    svg_escape(out, text);
    fputs("</text>\n", out);
}

struct axis axis_linear(double highest, double start, double end)
{
    highest = fmax(highest, TICKS_WANTED);
    double decade = pow(10, floor(log10(highest / TICKS_WANTED)));
    double rough = highest / TICKS_WANTED / decade;
    double step = decade * (rough <= 1 ? 1 : rough <= 2 ? 2 : rough <= 5 ? 5 : 10);
    return (struct axis){0, ceil(highest / step) * step, step, start, end};
}

struct axis axis_logarithmic(double lowest, double highest, double start, double end)
{
    double low = pow(10, floor(log10(fmax(fmin(lowest, highest), 1))));
    double high = pow(10, ceil(log10(fmax(highest, low * 10))));
    return (struct axis){low, high, 0, start, end};
}

double axis_position(const struct axis *axis, double value)
{
    value = fmin(fmax(value, axis->low), axis->high);
    double share = axis->step > 0 ? value / axis->high : log(value / axis->low) / log(axis->high / axis->low);
    return axis->start + share * (axis->end - axis->start);
}

unsigned axis_tick_count(const struct axis *axis)
{
    return 1 + (unsigned)lround(axis->step > 0 ? axis->high / axis->step : log10(axis->high / axis->low));
}

double axis_tick(const struct axis *axis, unsigned index)
{
    return axis->step > 0 ? axis->step * index : axis->low * pow(10, index);
}
