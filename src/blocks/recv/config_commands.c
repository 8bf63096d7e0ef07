/* CONFIG GET, SET and RESETSTAT. */
#include "blocks/recv/session_commands.h"

#include <ctype.h>

#include "config/redis_settings.h"
#include "protocol/resp_glob.h"

/* The settings that CONFIG GET has found. */
struct selection {
    struct bytes patterns;
    struct buffer pairs;
    size_t count;
    struct buffer value, small_pattern, small_name;
};

static struct bytes in_small_letters(struct bytes text, struct buffer *room)
{
    buffer_clear(room);
    buffer_append(room, text);
    for (size_t i = 0; i < room->length; i++)
        room->data[i] = (uint8_t)tolower(room->data[i]);
    return buffer_bytes(room);
}

/* A name that was asked for in full comes back as it was spelt, since clients look it up in the reply. */
static void offer(struct selection *selection, const char *name, struct bytes value)
{
    struct bytes small_name = in_small_letters(bytes_of_string(name), &selection->small_name);
    for (struct bytes patterns = selection->patterns, pattern; resp_arguments_next(&patterns, &pattern);) {
        struct bytes small_pattern = in_small_letters(pattern, &selection->small_pattern);
        selection->pairs.failed |= selection->small_name.failed || selection->small_pattern.failed;
        if (resp_glob_matches(small_pattern, small_name)) {
            reply_bulk(&selection->pairs,
                       bytes_equal(small_pattern, small_name) ? pattern : bytes_of_string(name));
            reply_bulk(&selection->pairs, value);
            selection->count++;
            return;
        }
    }
}

static void offer_shown(struct selection *selection, const char *name)
{
    offer(selection, name, buffer_bytes(&selection->value));
    selection->pairs.failed |= selection->value.failed;
    buffer_clear(&selection->value);
}

/* Tools such as redis-benchmark ask for the first three. */
static void offer_redis_names(struct selection *selection, const struct pipeline *pipeline)
{
    uint8_t number[RESP_NUMBER_BYTES_MAX];
    offer(selection, "appendonly", bytes_of_string(pipeline_is_durable(pipeline) ? "yes" : "no"));
    offer(selection, "save", bytes_of_string(""));
    offer(selection, "databases", resp_number_text(number, DATABASE_COUNT));
    for (const struct redis_setting *alias = REDIS_SETTINGS; alias->name; alias++) {
        redis_settings_show(pipeline->settings, alias, &selection->value);
        offer_shown(selection, alias->name);
    }
}

int config_commands_get(struct session_call *call, struct buffer *reply)
{
    const struct pipeline *pipeline = call->recv->pipeline;
    struct settings in_force = layout_settings_in_force(&pipeline->shape->layout, pipeline->settings);
    in_force.responsiveness = pipeline->shape->responsiveness;
    in_force.max_batch_size = (uint32_t)pipeline->shape->crew.flush_signals;
    in_force.port = pipeline->outside.port;

    struct selection selection = {.patterns = resp_request_after(&call->request, 1)};
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        settings_show(&in_force, &SETTINGS[i], &selection.value);
        offer_shown(&selection, SETTINGS[i].name);
    }
    offer_redis_names(&selection, pipeline);

    reply_map(reply, session_version(call), selection.count);
    buffer_append(reply, buffer_bytes(&selection.pairs));
    reply->failed |= selection.pairs.failed;
    buffer_free(&selection.pairs);
    buffer_free(&selection.value);
    buffer_free(&selection.small_pattern);
    buffer_free(&selection.small_name);
    return BATON_OK;
}

bool config_commands_set(struct session_call *call)
{
    return session_ask_main(call, NODE_CONFIG_SET, resp_request_after(&call->request, 1));
}

int config_commands_resetstat(struct session_call *call, struct buffer *reply)
{
    tallies_reset(&call->recv->pipeline->tallies);
    atomic_store(&call->recv->pipeline->store.peak_bytes, 0);
    return reply_ok(reply);
}
