#include "node/reshape.h"

#include <jansson.h>

#include "base/log.h"
#include "blocks/main/main_block.h"
#include "node/assembly.h"
#include "node/open_work.h"
#include "node/placement.h"
#include "node/shape.h"

#define OPEN_WORK_WAIT_NS (200 * NS_PER_MS)
#define OPEN_WORK_POLL_NS (100 * NS_PER_US)

static void on_wanted(struct reshaper *reshaper, const char *layout, int responsiveness)
{
    struct reshape *reshape = CONTAINER_OF(reshaper, struct reshape, reshaper);
    reshape->wanted_layout = layout;
    reshape->wanted_responsiveness = responsiveness;
    atomic_store(&reshape->is_wanted, true);
    reshape->platform->wake_supervisor(reshape->platform);
}

void reshape_init(struct reshape *reshape, struct platform *platform, struct lifecycle *lifecycle)
{
    *reshape = (struct reshape){.reshaper = {on_wanted}, .platform = platform, .lifecycle = lifecycle};
}

static uint64_t now_ns(const struct reshape *reshape)
{
    struct time_source *time = reshape->lifecycle->pipeline->outside.time;
    return time->monotonic_ns(time);
}

static void finish(struct reshape *reshape, int status, char *answer)
{
    reshape->shape = NULL;
    reshape->threads = NULL;
    errands_finish(&main_block_of(reshape->lifecycle->pipeline->lasting.main)->errands, status, answer);
}

static void give_up(struct reshape *reshape, int status, const char *reason)
{
    if (reshape->threads) {
        assembly_set_admission(reshape->lifecycle->pipeline, ADMIT_ALL);
        reshape->threads->end(reshape->threads);
    }
    if (reshape->shape)
        shape_destroy(reshape->shape);
    finish(reshape, status, strdup(reason));
}

static void begin(struct reshape *reshape)
{
    struct pipeline *pipeline = reshape->lifecycle->pipeline;
    const struct layout *present = &pipeline->shape->layout;
    const char *layout =
        reshape->wanted_layout || present->is_unasked ? reshape->wanted_layout : present->name;
    unsigned responsiveness = reshape->wanted_responsiveness >= 0 ? (unsigned)reshape->wanted_responsiveness
                                                                  : pipeline->shape->responsiveness;
    struct failure failure;
    reshape->shape = shape_create(pipeline, layout, responsiveness, &failure);
    if (reshape->shape)
        reshape->threads =
            reshape->platform->start_threads(reshape->platform, &reshape->shape->crew, &failure);
    if (!reshape->threads) {
        give_up(reshape, BATON_REFUSED, failure.message);
        return;
    }
    reshape->held_since_ns = reshape->next_try_ns = now_ns(reshape);
    assembly_set_admission(pipeline, ADMIT_OPEN_WORK);
}

/* If true, the threads are paused and the pipeline is at rest. */
static bool try_to_rest(struct lifecycle *lifecycle)
{
    if (assembly_has_open_work(lifecycle->pipeline))
        return false;
    lifecycle->threads->pause(lifecycle->threads);
    if (assembly_settle(lifecycle->pipeline))
        return true;
    /* A transaction was already on its way to tc, or a write waits for the disk. */
    assembly_set_admission(lifecycle->pipeline, ADMIT_OPEN_WORK);
    lifecycle->threads->resume(lifecycle->threads);
    return false;
}

/* The new threads have logged their own refusals. */
static void gather_notices(const struct reshape *reshape, struct notices *notices)
{
    const struct layout *layout = &reshape->shape->layout;
    notices_add_all(notices, &layout->notices);
    if (reshape->wanted_responsiveness >= 0)
        layout_note_fixed_batches(layout, reshape->lifecycle->pipeline->settings, notices);
    notices_log(notices);
    placement_rehearse(layout->threads, layout->thread_count, notices);
}

static char *describe(const struct shape *shape, uint64_t pause_ns, const struct notices *said)
{
    const struct layout *layout = &shape->layout;
    json_t *notices = json_array();
    for (size_t i = 0; i < said->count; i++)
        json_array_append_new(notices, json_string(said->lines[i]));
    json_t *answer = json_pack("{s:s, s:s, s:i, s:i, s:I, s:o}", "layout", layout->name, "thread_config",
                               layout->thread_config, "responsiveness", (int)shape->responsiveness, "threads",
                               (int)layout->thread_count, "pause_us", (json_int_t)(pause_ns / NS_PER_US),
                               "notices", notices);
    char *text = json_dumps(answer, JSON_COMPACT);
    json_decref(answer);
    return text;
}

static void switch_over(struct reshape *reshape)
{
    struct lifecycle *lifecycle = reshape->lifecycle;
    struct shape *shape = reshape->shape, *old_shape = assembly_replace_shape(lifecycle->pipeline, shape);
    assembly_set_admission(lifecycle->pipeline, ADMIT_ALL);
    uint64_t pause_ns = now_ns(reshape) - reshape->held_since_ns;
    reshape->platform->note_layout(reshape->platform, shape->layout.name);
    reshape->threads->resume(reshape->threads);

    lifecycle->threads->end(lifecycle->threads);
    lifecycle->threads = reshape->threads;
    shape_destroy(old_shape);
    log_notice("reshaped to the layout %s with SchedulerResponsiveness=%u, in a pause of %lu us",
               shape->layout.name, shape->responsiveness, pause_ns / NS_PER_US);
    struct notices notices = {0};
    gather_notices(reshape, &notices);
    finish(reshape, BATON_OK, describe(shape, pause_ns, &notices));
    notices_free(&notices);
}

static void wait_or_give_up(struct reshape *reshape)
{
    const struct pipeline *pipeline = reshape->lifecycle->pipeline;
    uint64_t tried_ns = now_ns(reshape);
    reshape->next_try_ns = tried_ns + OPEN_WORK_POLL_NS;
    if (tried_ns - reshape->held_since_ns <= OPEN_WORK_WAIT_NS)
        return;
    struct failure failure;
    struct threads *threads = reshape->lifecycle->threads;
    threads->pause(threads);
    open_work_describe(pipeline, OPEN_WORK_WAIT_NS, &failure);
    threads->resume(threads);
    give_up(reshape, BATON_BUSY, failure.message);
}

uint64_t reshape_due_ns(const struct reshape *reshape)
{
    if (reshape->shape)
        return reshape->next_try_ns;
    return atomic_load(&reshape->is_wanted) ? 0 : CLOCK_NEVER;
}

void reshape_step(struct reshape *reshape)
{
    if (!reshape->shape) {
        if (atomic_exchange(&reshape->is_wanted, false))
            begin(reshape);
    } else if (try_to_rest(reshape->lifecycle)) {
        switch_over(reshape);
    } else {
        wait_or_give_up(reshape);
    }
}

void reshape_cancel(struct reshape *reshape)
{
    if (reshape->shape)
        give_up(reshape, BATON_BUSY, "the node is stopping");
}
