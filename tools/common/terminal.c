#include "common/terminal.h"

#include "base/bytes.h"
#include "base/clock.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_COLUMNS = 100, BAR_CELLS = 24 };

#define REDRAW_NS (100 * NS_PER_MS)
#define ERASE_REST_OF_LINE "\033[K"

static bool takes_escapes(FILE *stream)
{
    const char *type = getenv("TERM");
    return isatty(fileno(stream)) && !(type && strcmp(type, "dumb") == 0);
}

bool terminal_wants_colour(void)
{
    const char *no_color = getenv("NO_COLOR");
    return !no_color || !*no_color;
}

const char *terminal_style(FILE *stream, enum style style)
{
    static const char *const sequences[] = {
        [STYLE_RESET] = "\033[0m", [STYLE_BOLD] = "\033[1m",   [STYLE_DIM] = "\033[2m",
        [STYLE_RED] = "\033[31m",  [STYLE_GREEN] = "\033[32m", [STYLE_YELLOW] = "\033[33m",
        [STYLE_CYAN] = "\033[36m",
    };
    return takes_escapes(stream) && terminal_wants_colour() ? sequences[style] : "";
}

int terminal_columns(FILE *stream)
{
    struct winsize size = {0};
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS;
}

static bool is_due(struct progress *progress)
{
    uint64_t now_ns = clock_monotonic_ns();
    if (progress->drawn_ns && now_ns - progress->drawn_ns < REDRAW_NS)
        return false;
    progress->drawn_ns = now_ns;
    return takes_escapes(stderr);
}

void progress_draw_count(struct progress *progress, const char *label, uint64_t count, const char *unit)
{
    if (is_due(progress))
        fprintf(stderr, "\r%s %" PRIu64 " %s" ERASE_REST_OF_LINE, label, count, unit);
}

void progress_draw(struct progress *progress, const char *label, double fraction, const char *detail)
{
    if (!is_due(progress))
        return;

    fraction = fmin(fmax(fraction, 0), 1);
    char bar[BAR_CELLS + 1] = {0};
    memset(bar, '.', BAR_CELLS);
    memset(bar, '#', (size_t)(fraction * BAR_CELLS));
    char line[256];
    snprintf(line, sizeof line, "%s [%s] %3.0f%% %s", label, bar, floor(fraction * 100),
             detail ? detail : "");
    /* A line that wraps can't be drawn over. */
    fprintf(stderr, "\r%.*s" ERASE_REST_OF_LINE, terminal_columns(stderr) - 1, line);
}

void progress_clear(struct progress *progress)
{
    if (progress->drawn_ns && takes_escapes(stderr))
        fputs("\r" ERASE_REST_OF_LINE, stderr);
    progress->drawn_ns = 0;
}
