#include "compare/remote.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "common/report.h"
#include "common/shards.h"
#include "machine/machine_json.h"

#include <stdlib.h>
#include <unistd.h>

enum { RETRY_AFTER_US = 200000 };

static bool read_durability(const json_t *stats, enum durability *durability)
{
    struct settings settings;
    struct failure ignored;
    settings_init(&settings);
    bool is_known = settings_set(&settings, settings_find("Durability"),
                                 report_string(json_object_get(stats, "durability"), "mode").text, &ignored);
    *durability = settings.durability;
    settings_free(&settings);
    return is_known;
}

static int take_stats(struct remote *remote, struct comparison *comparison, const json_t *stats)
{
    const char *layout = json_string_value(json_object_get(stats, "layout"));
    const char *thread_config = json_string_value(json_object_get(stats, "thread_config"));
    if (!layout || !thread_config ||
        !machine_from_json(&comparison->machine, json_object_get(stats, "machine")) ||
        !read_durability(stats, &comparison->running.durability))
        return cli_fail(EXIT_FAILED,
                        "the node, of version %s, doesn't describe its machine; --host needs a newer one",
                        report_string(stats, "version").text);
    if (strcmp(report_string(stats, "state").text, "ready") != 0)
        return cli_fail(EXIT_FAILED, "the node is still loading its data; try again when it is ready");
    remote->layout = text_format("%s", layout);
    remote->thread_config = text_format("%s", thread_config);
    remote->responsiveness = (unsigned)report_number(stats, "responsiveness");
    remote->other_clients = (unsigned)MAX(report_number(stats, "connections") - 1, 0);
    comparison->running.responsiveness = MIN(remote->responsiveness, RESPONSIVENESS_MAX);
    comparison->running.partitions = (unsigned)MIN(report_number(stats, "partitions"), PARTITIONS_MAX);
    return EXIT_OK;
}

/* The load may not follow a referral, since the node that is reshaped must be the one that is measured. */
static int check_shards(const baton_connection *connection, const struct load_options *load)
{
    struct failure failure;
    json_t *shards = shards_of(connection);
    bool is_allowed = shards_allow_load(shards, load->on_kv, &failure);
    if (is_allowed)
        shards_note_one_node(shards, "this compares layouts on");
    json_decref(shards);
    return is_allowed ? EXIT_OK : cli_fail(EXIT_WRONG_CALL, "%s", failure.message);
}

int remote_survey(struct remote *remote, struct comparison *comparison)
{
    *remote = (struct remote){.target = &comparison->request.target};
    struct failure failure;
    if (!target_read_password(remote->target, &remote->password, &failure))
        return cli_fail(EXIT_WRONG_CALL, "%s", failure.message);
    baton_connection *connection = NULL;
    json_t *stats = NULL;
    struct target target = *remote->target;
    target.describes_shards = true;
    int status = target_connect_with(&target, &remote->password, &connection, &failure);
    if (status != EXIT_OK)
        return cli_fail(status, "%s", failure.message);
    status = check_shards(connection, &comparison->request.load);
    if (status == EXIT_OK)
        status = target_await_json(connection, baton_stats(connection, NULL, NULL), &stats);
    if (status == EXIT_OK)
        status = take_stats(remote, comparison, stats);
    baton_close(connection);
    json_decref(stats);
    return status;
}

void remote_free(struct remote *remote)
{
    free(remote->layout);
    free(remote->thread_config);
}

baton_options remote_load_target(const struct remote *remote)
{
    baton_options options = target_options(remote->target, &remote->password);
    options.is_operator = false;
    return options;
}

/* Each has a connection of its own, so that the last one doesn't depend on what became of the others. Returns
 * an enum baton_status. */
static int try_reshape(const struct remote *remote, const char *layout, unsigned responsiveness,
                       json_t **answer, struct failure *failure)
{
    baton_connection *connection = NULL;
    if (target_connect_with(remote->target, &remote->password, &connection, failure) != EXIT_OK)
        return BATON_UNREACHABLE;
    int status = baton_await(connection, baton_reshape(connection, layout, (int)responsiveness, NULL, NULL));
    if (status == BATON_OK)
        *answer = json_loads(baton_last_result(connection)->data, 0, NULL);
    else
        failure_set(failure, "can't reshape the node: %s", baton_error(connection));
    baton_close(connection);
    return status;
}

/* Another client's open transaction makes the node refuse for the moment. The caller owns the answer. */
static bool reshape(const struct remote *remote, const char *layout, unsigned responsiveness, json_t **answer,
                    struct failure *failure)
{
    uint64_t until_ns = clock_monotonic_ns() + (uint64_t)(remote->target->timeout_seconds * NS_PER_SECOND);
    int status;
    while ((status = try_reshape(remote, layout, responsiveness, answer, failure)) == BATON_BUSY &&
           clock_monotonic_ns() < until_ns)
        usleep(RETRY_AFTER_US);
    return status == BATON_OK;
}

static bool adopt_plan(struct run *run, const char *thread_config, struct failure *failure)
{
    struct config *config = &run->config;
    if (strcmp(thread_config, config->layout.thread_config) == 0)
        return true;
    if (run_repeats(run))
        return failure_set(failure,
                           "the node made other threads of this layout than before; was it restarted?");
    struct layout layout;
    if (!layout_plan(&layout, thread_config, &config->settings, &config->machine, failure))
        return false;
    free(layout.thread_config);
    layout.thread_config = text_format("%s", thread_config);
    layout.max_batch_size = config->layout.max_batch_size;
    layout_free(&config->layout);
    config->layout = layout;
    free(run->threads);
    run->threads = memory_need(layout.thread_count * sizeof *run->threads);
    run->is_oversubscribed = layout.thread_count > config->machine.usable_cpus;
    return true;
}

bool remote_reshape(struct remote *remote, struct run *run, struct failure *failure)
{
    const struct settings *settings = &run->config.settings;
    json_t *answer = NULL;
    remote->may_be_reshaped = true;
    if (!reshape(remote, settings->thread_config, settings->responsiveness, &answer, failure))
        return false;
    const char *thread_config = json_string_value(json_object_get(answer, "thread_config"));
    bool is_adopted = thread_config ? adopt_plan(run, thread_config, failure)
                                    : failure_set(failure, "the node's answer to a reshape names no layout");
    json_decref(answer);
    return is_adopted;
}

/* A name may not give the same threads again: an automatic layout is called `single` even if it is not
 * pinned. */
static bool put_back(const struct remote *remote, struct failure *failure)
{
    json_t *answer = NULL, *second_answer = NULL;
    bool is_back = reshape(remote, remote->layout, remote->responsiveness, &answer, failure);
    const char *thread_config = json_string_value(json_object_get(answer, "thread_config"));
    if (thread_config && strcmp(thread_config, remote->thread_config) != 0)
        is_back = reshape(remote, remote->thread_config, remote->responsiveness, &second_answer, failure);
    json_decref(answer);
    json_decref(second_answer);
    return is_back;
}

bool remote_restore(struct remote *remote)
{
    struct failure failure;
    bool is_restored = !remote->may_be_reshaped || put_back(remote, &failure);
    if (!is_restored)
        cli_notice("the node's layout was not put back: %s. A restart does that, or: baton reshape '%s' "
                   "--responsiveness %u",
                   failure.message, remote->layout, remote->responsiveness);
    return is_restored;
}
