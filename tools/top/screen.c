#include "top/screen.h"

#include "common/print.h"
#include "common/report.h"
#include "common/terminal.h"
#include "common/traffic.h"

#include <curses.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>

enum pair { PAIR_WORK = 1, PAIR_SPIN, PAIR_ALARM };

enum {
    COLUMNS_BESIDE_BAR = 70,
    TALL_LINES = 20, /* from here on, there is room for more than the threads */
    BAR_CELLS_MIN = 8,
    BAR_CELLS_MAX = 40,
    WIDE_COLUMNS = 100 /* from here on, each thread's blocks have a column */
};

/* A thread that works this much of the time limits the node. */
static const double saturated_share = 0.9;

bool screen_open(struct screen *screen)
{
    setlocale(LC_CTYPE, "");
    *screen = (struct screen){.terminal = newterm(NULL, stdout, stdin)};
    if (!screen->terminal)
        return false;
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(50);
    curs_set(0);
    if (has_colors() && terminal_wants_colour()) {
        start_color();
        use_default_colors();
        init_pair(PAIR_WORK, COLOR_GREEN, -1);
        init_pair(PAIR_SPIN, COLOR_YELLOW, -1);
        init_pair(PAIR_ALARM, COLOR_RED, -1);
    }
    return true;
}

void screen_close(struct screen *screen)
{
    endwin();
    delscreen(screen->terminal);
}

bool screen_take_keys(struct screen *screen)
{
    for (int key = getch(); key != ERR; key = getch()) {
        if (key == 'q' || key == 'Q')
            return false;
        if (key == 'b')
            screen->hides_blocks = !screen->hides_blocks;
        else if (key == KEY_DOWN || key == KEY_UP)
            screen->scroll += key == KEY_DOWN ? 1 : -1;
        else if (key == KEY_NPAGE || key == KEY_PPAGE)
            screen->scroll += key == KEY_NPAGE ? LINES / 2 : -LINES / 2;
    }
    return true;
}

/* A place on the screen. What is written past the right edge, or on a row that is not there, is dropped. */
struct pen {
    int row, column;
};

__attribute__((format(printf, 3, 4))) static void put(struct pen *pen, attr_t style, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *next = text; *next; next++, pen->column++)
        mvaddch(pen->row, pen->column, (chtype)(*next >= ' ' && *next <= '~' ? *next : '?') | style);
}

static void end_row(struct pen *pen, attr_t style)
{
    put(pen, style, "%*s", MAX(COLS - pen->column, 0), "");
    *pen = (struct pen){pen->row + 1, 0};
}

static void draw_lines(struct pen *pen, const struct report_line *lines, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        put(pen, A_NORMAL, "%-13s%s", lines[i].label, lines[i].value.text);
        end_row(pen, A_NORMAL);
    }
}

static void draw_summary(struct pen *pen, const struct sampler *sampler)
{
    put(pen, A_BOLD, "%-13s%s port %d", "baton top", sampler->target.host, (int)sampler->target.port);
    end_row(pen, A_NORMAL);
    if (*sampler->trouble.message) {
        put(pen, A_BOLD | COLOR_PAIR(PAIR_ALARM), "%-13s%s", "waiting", sampler->trouble.message);
        end_row(pen, A_NORMAL);
    }
    struct report_line lines[REPORT_LINES_MAX];
    size_t count = sampler->stats ? report_summary(sampler->stats, lines) : 0;
    draw_lines(pen, lines, count);
}

static void draw_traffic(struct pen *pen, const json_t *activity)
{
    const json_t *tables = json_object_get(activity, "tables");
    put(pen, A_NORMAL, "%-13s", "tables");
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *table = json_array_get(tables, i);
        double rows = report_number(table, "rows");
        put(pen, A_NORMAL, "%s%s: %s row%s, %s", i ? "; " : "", report_string(table, "name").text,
            quantity_count(rows).text, print_plural((uint64_t)rows),
            quantity_bytes(report_number(table, "bytes")).text);
    }
    end_row(pen, A_NORMAL);
    struct report_line lines[TRAFFIC_LINES];
    traffic_describe(json_object_get(activity, "traffic"), lines);
    draw_lines(pen, lines, TRAFFIC_LINES);
}

static void draw_load(struct pen *pen, const json_t *activity)
{
    put(pen, A_NORMAL, "%-13s", "load");
    put(pen, A_BOLD, "%s ops/s", quantity_count(round(report_number(activity, "ops_per_sec"))).text);
    put(pen, A_NORMAL, ", %.3f system calls each", report_number(activity, "syscalls_per_op"));
    if (report_number(activity, "query_read_share") > 0)
        put(pen, A_NORMAL, ", %.0f%% of reads on query threads",
            100 * report_number(activity, "query_read_share"));
    end_row(pen, A_NORMAL);
    end_row(pen, A_NORMAL);
}

static int blocks_width(void)
{
    return COLS >= WIDE_COLUMNS ? 22 : 0;
}

static int bar_cells(void)
{
    return MIN(MAX(COLS - COLUMNS_BESIDE_BAR - blocks_width(), BAR_CELLS_MIN), BAR_CELLS_MAX);
}

static void draw_bar(struct pen *pen, double work, double spin, const char *rest)
{
    int cells = bar_cells();
    long work_end = lround(work * cells);
    long spin_end = lround((work + spin) * cells);
    for (int cell = 0; cell < cells; cell++) {
        if (cell < work_end)
            put(pen, COLOR_PAIR(work >= saturated_share ? PAIR_ALARM : PAIR_WORK), "#");
        else if (cell < spin_end)
            put(pen, COLOR_PAIR(PAIR_SPIN), "~");
        else
            put(pen, A_DIM, "%s", rest);
    }
}

static void draw_heading(struct pen *pen)
{
    put(pen, A_REVERSE, "%-10s%-*.*s%-6s%-*s %5s %5s %9s %6s %6s %9s %6s", "THREAD", blocks_width(),
        blocks_width(), "BLOCKS", "CPUS", bar_cells(), "LOAD", "WORK", "SPIN", "SIGNALS/S", "BATCH", "QUEUE",
        "WAKEUPS/S", "DELAY");
    end_row(pen, A_REVERSE);
}

static void draw_flow(struct pen *pen, const json_t *source)
{
    put(pen, A_NORMAL, " %9s %6.1f %6s", quantity_count(round(report_number(source, "signals_per_sec"))).text,
        report_number(source, "batch"), quantity_count(report_number(source, "queue_depth")).text);
}

static void draw_thread(struct pen *pen, const json_t *thread)
{
    double work = report_number(thread, "work");
    double spin = report_number(thread, "spin");
    put(pen, A_BOLD, "%-9.9s ", report_string(thread, "name").text);
    put(pen, A_NORMAL, "%-*.*s%-5.5s ", blocks_width(), blocks_width(), report_blocks(thread).text,
        report_cpus(thread).text);
    draw_bar(pen, work, spin, ".");
    put(pen, A_NORMAL, " %4.0f%% %4.0f%%", 100 * work, 100 * spin);
    draw_flow(pen, thread);
    put(pen, A_NORMAL, " %9s %5.0f%%", quantity_count(round(report_number(thread, "wakeups_per_sec"))).text,
        100 * report_number(thread, "run_delay"));
}

/* A send block is listed under one thread, but any of them may run it. */
static void draw_block(struct pen *pen, const json_t *block, size_t thread_count)
{
    double work = report_number(block, "work");
    bool is_shared = thread_count > 1 && strcmp(report_string(block, "type").text, "send") == 0;
    put(pen, A_NORMAL, "  %-*s", 14 + blocks_width(),
        is_shared ? "send (shared)" : report_string(block, "type").text);
    draw_bar(pen, work, 0, " ");
    put(pen, A_NORMAL, " %4.0f%% %5s", 100 * work, "");
    draw_flow(pen, block);
}

static size_t block_rows(const struct screen *screen, const json_t *thread)
{
    size_t count = json_array_size(json_object_get(thread, "blocks"));
    return count > 1 && !screen->hides_blocks ? count : 0;
}

/* A pen for the table's next row; off the screen if that has scrolled away. */
static struct pen next_row(int *row, int top)
{
    int place = (*row)++;
    return (struct pen){place >= top && place < LINES - 1 ? place : -1, 0};
}

static void draw_table(struct screen *screen, int top, const json_t *threads)
{
    int rows = 0;
    for (size_t i = 0; i < json_array_size(threads); i++)
        rows += 1 + (int)block_rows(screen, json_array_get(threads, i));
    screen->scroll = MAX(MIN(screen->scroll, rows - (LINES - 1 - top)), 0);

    int row = top - screen->scroll;
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i);
        struct pen pen = next_row(&row, top);
        draw_thread(&pen, thread);
        for (size_t j = 0; j < block_rows(screen, thread); j++) {
            pen = next_row(&row, top);
            draw_block(&pen, json_array_get(json_object_get(thread, "blocks"), j), json_array_size(threads));
        }
    }
}

void screen_draw(struct screen *screen, const struct sampler *sampler)
{
    erase();
    struct pen pen = {0, 0};
    draw_summary(&pen, sampler);
    if (sampler->activity) {
        if (LINES >= TALL_LINES)
            draw_traffic(&pen, sampler->activity);
        draw_load(&pen, sampler->activity);
        draw_heading(&pen);
        draw_table(screen, pen.row, json_object_get(sampler->activity, "threads"));
    }
    if (pen.row < LINES)
        put(&(struct pen){LINES - 1, 0}, A_DIM,
            "q quit   b blocks   arrows scroll   # work  ~ spin  . idle   see top --help");
    refresh();
}
