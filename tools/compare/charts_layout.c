/* The diagram of a layout: a column for each step of a request's way, and in it a box for each thread.
 *
 *     client --> [recv-0] --> [tc-0] --> [ldm-0]
 *        ^                               [ldm-1]
 *        '----------------------------------'
 */
#include "compare/charts.h"

#include "compare/phrase.h"
#include "compare/svg.h"

enum {
    COLUMNS = 4,
    BOXES_OF_A_TYPE_MAX = 3, /* more are drawn as one box with a count */
    BOXES_MAX = 2 * BOXES_OF_A_TYPE_MAX,
    BOX_HEIGHT = 62,
    BOX_WIDTH_MIN = 88,
    BOX_GAP = 8,
    PADDING = 8,
    CHIP_WIDTH = 38,
    CHIP_HEIGHT = 18,
    CHIP_GAP = 3,
    ARROW_LENGTH = 24,
    CLIENT_WIDTH = 50,
    CLIENT_HEIGHT = 26,
    MARGIN = 2,
    RETURN_HEIGHT = 26,
};

struct thread_box {
    size_t thread;
    size_t stands_for;
};

struct diagram_column {
    struct thread_box boxes[BOXES_MAX];
    size_t count;
    double width;
};

static size_t column_of(enum block_type type)
{
    static const size_t COLUMN_OF_TYPE[BLOCK_TYPE_COUNT] = {
        [BLOCK_RECV] = 0,  [BLOCK_MAIN] = 1, [BLOCK_TC] = 1, [BLOCK_LDM] = 2,
        [BLOCK_QUERY] = 2, [BLOCK_SEND] = 3, [BLOCK_LOG] = 3};
    return COLUMN_OF_TYPE[type];
}

static const double SENDING_SHARE_SHOWN = 0.2;

/* Sending moves between threads, so it is shown where it happened. main is no stage, so it is shown only on a
 * thread that has nothing else to do. */
static unsigned blocks_shown(const struct run *run, size_t thread)
{
    const struct thread_plan *plan = &run->config.layout.threads[thread];
    double fair_ns =
        series_median(&run->stages[BLOCK_SEND].busy_ns) / (double)run_threads_of_type(run, plan->type);
    bool sent = series_median(&run->threads[thread].stage_ns[BLOCK_SEND]) > fair_ns * SENDING_SHARE_SHOWN;
    unsigned stages = (plan->blocks & ((1U << BLOCK_SEND) - 1)) | (unsigned)sent << BLOCK_SEND;
    return stages ? stages : plan->blocks;
}

/* Returns the most boxes that a column holds. */
static size_t arrange(struct diagram_column columns[COLUMNS], const struct run *run)
{
    size_t tallest = 0;
    for (size_t i = 0; i < run_thread_count(run);) {
        enum block_type type = run->config.layout.threads[i].type;
        size_t peers = run_threads_of_type(run, type);
        struct thread_box box = {i, 1};
        if (peers > BOXES_OF_A_TYPE_MAX)
            box = (struct thread_box){run_busiest_thread(run, type), peers};
        i += box.stands_for;
        struct diagram_column *column = &columns[column_of(type)];
        column->boxes[column->count++] = box;
        int chips_width =
            __builtin_popcount(blocks_shown(run, box.thread)) * (CHIP_WIDTH + CHIP_GAP) - CHIP_GAP;
        column->width = MAX(column->width, MAX(chips_width + 2 * PADDING, BOX_WIDTH_MIN));
        tallest = MAX(tallest, column->count);
    }
    return tallest;
}

static double stack_height(size_t boxes)
{
    return (double)boxes * (BOX_HEIGHT + BOX_GAP) - BOX_GAP;
}

static void draw_chips(FILE *out, unsigned blocks, double x, double y)
{
    for (enum block_type type = 0; type < BLOCK_TYPE_COUNT; type++) {
        if (!(blocks >> type & 1U))
            continue;
        svg_rect(out, (struct box){x, y, CHIP_WIDTH, CHIP_HEIGHT}, block_type_name(type), NULL);
        svg_text(out, x + CHIP_WIDTH / 2.0, y + CHIP_HEIGHT / 2.0, "chip middle", block_type_name(type));
        x += CHIP_WIDTH + CHIP_GAP;
    }
}

static void draw_activities(FILE *out, const double shares[ACTIVITY_COUNT], struct box track)
{
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        char tooltip[48];
        snprintf(tooltip, sizeof tooltip, "%s %s", activity_name(activity),
                 phrase_percent(shares[activity]).text);
        struct box part = {track.x, track.y, track.width * shares[activity], track.height};
        svg_rect(out, part, activity_name(activity), tooltip);
        track.x += part.width;
    }
}

static void draw_thread(FILE *out, const struct run *run, struct thread_box thread, struct box box)
{
    const struct thread_plan *plan = &run->config.layout.threads[thread.thread];
    double shares[ACTIVITY_COUNT];
    run_thread_shares(run, thread.thread, shares);
    char name[48];
    char tooltip[96];
    if (thread.stands_for > 1)
        snprintf(name, sizeof name, "%zu %s", thread.stands_for, block_type_name(plan->type));
    else
        snprintf(name, sizeof name, "%s", plan->name);
    snprintf(tooltip, sizeof tooltip, "%s, %s%.48s", plan->name, plan->is_pinned ? "on CPU " : "unpinned",
             plan->is_pinned ? cpu_list_format(&plan->cpus).text : "");

    bool is_busiest = run_thread_count(run) > 1 && thread.thread == run_bottleneck(run).thread;
    if (thread.stands_for > 1)
        svg_rect(out, (struct box){box.x + 4, box.y + 4, box.width, box.height}, "thread", NULL);
    svg_rect(out, box, is_busiest ? "thread busiest" : "thread", tooltip);
    double left = box.x + PADDING;
    double inner_width = box.width - 2 * PADDING;
    svg_text(out, left, box.y + 14, "small strong", name);
    svg_text(out, left + inner_width, box.y + 14, "small muted end",
             phrase_percent(shares[ACTIVITY_WORK]).text);
    draw_chips(out, blocks_shown(run, thread.thread), left, box.y + 25);
    draw_activities(out, shares, (struct box){left, box.y + 49, inner_width, 6});
}

static void draw_arrow(FILE *out, double x, double y)
{
    fprintf(out, "<path d=\"M%.1f %.1fh%dm-5 -4l5 4l-5 4\" class=\"arrow\"></path>\n", x + 3, y,
            ARROW_LENGTH - 6);
}

/* From under the last column back to the client. */
static void draw_replies(FILE *out, double from_x, double from_y, double bottom, struct box client)
{
    double to_x = client.x + client.width / 2;
    fprintf(out, "<path d=\"M%.1f %.1fV%.1fH%.1fV%.1fm-4 5l4 -5l4 5\" class=\"arrow reply\"></path>\n",
            from_x, from_y + 3, bottom, to_x, client.y + client.height + 3);
    svg_text(out, (from_x + to_x) / 2, bottom + 10, "small muted middle", "replies");
}

void charts_layout(FILE *out, const struct run *run)
{
    struct diagram_column columns[COLUMNS] = {0};
    double height = stack_height(arrange(columns, run));
    double middle = MARGIN + height / 2;
    double width = CLIENT_WIDTH + 2 * MARGIN + 4;
    for (size_t i = 0; i < COLUMNS; i++)
        width += columns[i].count ? ARROW_LENGTH + columns[i].width : 0;

    svg_open(out, MAX(width, CHART_NARROW), MARGIN + height + RETURN_HEIGHT + 8,
             "the layout's threads and their blocks");
    struct box client = {MARGIN, middle - CLIENT_HEIGHT / 2.0, CLIENT_WIDTH, CLIENT_HEIGHT};
    svg_rect(out, client, "client", NULL);
    svg_text(out, client.x + client.width / 2, middle, "small muted middle", "client");

    struct box box = client;
    for (const struct diagram_column *column = columns; column < columns + COLUMNS; column++) {
        if (column->count == 0)
            continue;
        double left = box.x + box.width + ARROW_LENGTH;
        draw_arrow(out, left - ARROW_LENGTH, middle);
        for (size_t i = 0; i < column->count; i++) {
            double top = middle - stack_height(column->count) / 2 + (double)i * (BOX_HEIGHT + BOX_GAP);
            box = (struct box){left, top, column->width, BOX_HEIGHT};
            draw_thread(out, run, column->boxes[i], box);
        }
    }
    draw_replies(out, box.x + box.width / 2, box.y + box.height, MARGIN + height + 14, client);
    svg_close(out);
}
