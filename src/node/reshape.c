#include "node/reshape.h"

#include <jansson.h>
#include <unistd.h>

#include "base/log.h"
#include "blocks/main/main_block.h"
#include "node/assembly.h"
#include "node/crash_handler.h"
#include "node/open_work.h"
#include "node/shape.h"

#define OPEN_WORK_WAIT_NS (200 * NS_PER_MS)

enum { OPEN_WORK_POLL_US = 100 };

static bool try_to_rest(struct node *node)
{
    if (assembly_has_open_work(node->pipeline))
        return false;
    threads_pause(node->threads);
    if (assembly_settle(node->pipeline))
        return true;
    /* One was already on its way to tc. */
    assembly_set_admission(node->pipeline, ADMIT_OPEN_WORK);
    threads_resume(node->threads);
    return false;
}

/* If true, the threads are paused and the pipeline is at rest. */
static bool bring_to_rest(struct node *node)
{
    uint64_t deadline_ns = clock_monotonic_ns() + OPEN_WORK_WAIT_NS;
    assembly_set_admission(node->pipeline, ADMIT_OPEN_WORK);
    while (!try_to_rest(node)) {
        if (clock_monotonic_ns() > deadline_ns)
            return false;
        usleep(OPEN_WORK_POLL_US);
    }
    return true;
}

static char *describe(const struct shape *shape, uint64_t pause_ns)
{
    const struct layout *layout = &shape->layout;
    json_t *notices = json_array();
    for (size_t i = 0; i < layout->notices.count; i++)
        json_array_append_new(notices, json_string(layout->notices.lines[i]));
    json_t *answer = json_pack("{s:s, s:s, s:i, s:i, s:I, s:o}", "layout", layout->name, "thread_config",
                               layout->thread_config, "responsiveness", (int)shape->responsiveness, "threads",
                               (int)layout->thread_count, "pause_us", (json_int_t)(pause_ns / NS_PER_US),
                               "notices", notices);
    char *text = json_dumps(answer, JSON_COMPACT);
    json_decref(answer);
    return text;
}

/* Returns an enum baton_status. Takes over the shape if it succeeds. */
static int switch_to(struct node *node, struct shape *shape, uint64_t *pause_ns, struct failure *failure)
{
    struct pipeline *pipeline = node->pipeline;
    struct threads *threads =
        threads_start(shape->crew.workers, shape->crew.worker_count, &node->guard.watchdog, failure);
    if (!threads)
        return BATON_REFUSED;

    uint64_t held_ns = clock_monotonic_ns();
    if (!bring_to_rest(node)) {
        threads_pause(node->threads);
        open_work_describe(pipeline, OPEN_WORK_WAIT_NS, failure);
        threads_resume(node->threads);
        assembly_set_admission(pipeline, ADMIT_ALL);
        threads_end(threads);
        return BATON_BUSY;
    }
    struct shape *old_shape = assembly_replace_shape(pipeline, shape);
    assembly_set_admission(pipeline, ADMIT_ALL);
    *pause_ns = clock_monotonic_ns() - held_ns;
    crash_handler_note_layout(shape->layout.name);
    threads_resume(threads);

    threads_end(node->threads);
    node->threads = threads;
    shape_destroy(old_shape);
    return BATON_OK;
}

void reshape_node(struct node *node, const char *layout, int responsiveness)
{
    struct pipeline *pipeline = node->pipeline;
    struct failure failure;
    uint64_t pause_ns = 0;
    struct shape *shape = shape_create(
        pipeline, layout ? layout : pipeline->shape->layout.name,
        responsiveness >= 0 ? (unsigned)responsiveness : pipeline->shape->responsiveness, &failure);
    int status = shape ? switch_to(node, shape, &pause_ns, &failure) : BATON_REFUSED;
    if (status == BATON_OK) {
        log_notice("reshaped to %s with responsiveness %u, in a pause of %lu us", shape->layout.name,
                   shape->responsiveness, pause_ns / NS_PER_US);
        main_block_finish_reshape(pipeline->main_block, status, describe(shape, pause_ns));
        return;
    }
    if (shape)
        shape_destroy(shape);
    main_block_finish_reshape(pipeline->main_block, status, strdup(failure.message));
}
