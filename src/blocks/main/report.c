#include "blocks/main/report.h"

#include "blocks/main/metrics.h"
#include "blocks/main/stats_json.h"
#include "protocol/http.h"

static void take(struct snapshot *snapshot, const struct pipeline *pipeline, struct worker *worker)
{
    snapshot_take(snapshot, pipeline, worker_read_clock(worker));
    /* It reads /proc, so a flood of these would hold up the thread's other blocks. */
    worker_check_quota(worker);
}

void report_on_stats_request(struct snapshot *snapshot, const struct pipeline *pipeline,
                             struct outbox *outbox, const struct request *request)
{
    struct buffer json = {0};
    take(snapshot, pipeline, outbox->block->worker);
    if (stats_json_write(&json, snapshot))
        outbox_reply(outbox, request, BATON_OK, buffer_bytes(&json), 0);
    else
        outbox_refuse(outbox, request, BATON_BUFFERS_FULL);
    buffer_free(&json);
}

static const char *why_not(const struct pipeline *pipeline, enum http_route route)
{
    if (pipeline_is_loading(pipeline))
        return "loading\n";
    if (route == HTTP_ROUTE_PRIMARY && !membership_serves_as_primary(pipeline->membership))
        return "not the primary\n";
    if (pipeline->membership && !atomic_load(&pipeline->membership->is_settled))
        return "not in sync\n";
    return atomic_load(&pipeline->durability.space.has_lost_files) ? "files of DataDir are lost\n" : NULL;
}

void report_on_http_request(struct snapshot *snapshot, const struct pipeline *pipeline, struct outbox *outbox,
                            const struct request *request)
{
    struct http_request http = {.route = request->opcode, .omits_body = request->omits_body};
    struct buffer metrics = {0};
    if (http.route == HTTP_ROUTE_METRICS) {
        take(snapshot, pipeline, outbox->block->worker);
        metrics_write(&metrics, snapshot);
    }
    /* Without memory for all of them, the scrape gets a close rather than some of the metrics. */
    struct buffer *response = outbox_begin(outbox, request);
    if (!metrics.failed)
        http_respond(response, http, why_not(pipeline, http.route), buffer_bytes(&metrics));
    outbox_end(outbox, request, BATON_OK, 0);
    buffer_free(&metrics);
}
