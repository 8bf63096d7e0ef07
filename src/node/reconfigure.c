#include "node/reconfigure.h"

#include "base/text.h"
#include "blocks/main/main_block.h"
#include "config/memory_plan.h"
#include "config/redis_settings.h"
#include "node/assembly.h"
#include "protocol/resp_arguments.h"

static void on_wanted(struct reconfigurer *reconfigurer, struct bytes pairs)
{
    struct reconfigure *reconfigure = CONTAINER_OF(reconfigurer, struct reconfigure, reconfigurer);
    reconfigure->wanted_pairs = pairs;
    atomic_store(&reconfigure->is_wanted, true);
    reconfigure->platform->wake_supervisor(reconfigure->platform);
}

void reconfigure_init(struct reconfigure *reconfigure, struct platform *platform, struct lifecycle *lifecycle)
{
    *reconfigure =
        (struct reconfigure){.reconfigurer = {on_wanted}, .platform = platform, .lifecycle = lifecycle};
}

bool reconfigure_resolve(const struct pipeline *pipeline, struct settings *next, struct failure *failure)
{
    const struct settings *present = pipeline->settings;
    unsigned clients_max = pipeline->admission.client_sockets_max;
    if (next->max_clients != present->max_clients && next->max_clients > clients_max)
        return failure_set(failure,
                           "MaxClients: this process may open files for only %u clients; raise `ulimit -n`",
                           clients_max);
    struct notices notices = {0};
    memory_plan_fill_in(next, pipeline->config->machine.memory_bytes, &notices);
    if (next->data_memory > present->data_memory ||
        next->client_buffer_memory > present->client_buffer_memory)
        notices_log(&notices);
    notices_free(&notices);
    return true;
}

static bool assign(struct settings *next, const char *name, const char *value, struct failure *failure)
{
    const struct setting *setting = redis_settings_find(name);
    if (!setting)
        return failure_set(failure, "Unknown option or number of arguments for CONFIG SET - '%.128s'", name);
    if (setting->change == CHANGES_NEVER)
        failure_set(failure, "can't set immutable config");
    else if (setting->change == CHANGES_BY_RELOAD)
        failure_set(failure, "can't set protected config; change it in the node's file, and send SIGHUP");
    else if (redis_settings_set(next, name, value, failure))
        return true;
    return failure_set(failure, "CONFIG SET failed (possibly related to argument '%s') - %s", name,
                       failure->message);
}

/* No name or value has a byte that this changes, so one with a zero is refused as any other that is wrong. */
static char *text_of(struct bytes argument)
{
    char *text = memory_need(TEXT_ESCAPED_SIZE(argument.length));
    text_escape(text, argument);
    return text;
}

static bool assign_all(struct settings *next, struct bytes pairs, struct failure *failure)
{
    bool is_valid = true;
    for (struct bytes name, value; is_valid && resp_arguments_next(&pairs, &name);) {
        if (!resp_arguments_next(&pairs, &value))
            return failure_set(failure, "syntax error");
        char *name_text = text_of(name), *value_text = text_of(value);
        is_valid = assign(next, name_text, value_text, failure);
        free(name_text);
        free(value_text);
    }
    return is_valid;
}

/* rep makes TLS links, so it too must stand still while the context changes. */
static void take_credentials(struct lifecycle *lifecycle, struct credentials *credentials)
{
    if (lifecycle->rep_thread)
        lifecycle->rep_thread->pause(lifecycle->rep_thread);
    lifecycle->pipeline->outside.tls = credentials->tls;
    if (lifecycle->rep_thread)
        lifecycle->rep_thread->resume(lifecycle->rep_thread);
    assembly_take_users(lifecycle->pipeline, credentials->users);
    credentials->users = NULL;
}

void reconfigure_put_in_force(struct lifecycle *lifecycle, const struct settings *next,
                              struct credentials *credentials)
{
    lifecycle->threads->pause(lifecycle->threads);
    assembly_take_settings(lifecycle->pipeline, next);
    if (credentials)
        take_credentials(lifecycle, credentials);
    lifecycle->threads->resume(lifecycle->threads);
    lifecycle->platform->note_settings(lifecycle->platform, next);
}

void reconfigure_step(struct reconfigure *reconfigure)
{
    if (!atomic_exchange(&reconfigure->is_wanted, false))
        return;
    struct pipeline *pipeline = reconfigure->lifecycle->pipeline;
    struct settings next;
    struct failure failure;
    settings_copy(&next, pipeline->settings);
    bool is_valid = assign_all(&next, reconfigure->wanted_pairs, &failure) &&
                    reconfigure_resolve(pipeline, &next, &failure);
    if (is_valid)
        reconfigure_put_in_force(reconfigure->lifecycle, &next, NULL);
    settings_free(&next);
    errands_finish(&main_block_of(pipeline->lasting.main)->errands, is_valid ? BATON_OK : BATON_REFUSED,
                   is_valid ? NULL : text_format("%s", failure.message));
}
