#include "blocks/recv/config_commands.h"

#include <ctype.h>

#include "protocol/resp_glob.h"

#define EVENTS_SETTING "notify-keyspace-events"

/* The settings that CONFIG GET has found. */
struct selection {
    struct bytes patterns;
    struct buffer pairs;
    size_t count;
    struct buffer small_pattern, small_name;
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

/* Tools such as redis-benchmark ask for these. */
static void offer_redis_names(struct selection *selection, const struct pipeline *pipeline)
{
    uint8_t number[RESP_NUMBER_BYTES_MAX];
    offer(selection, "appendonly", bytes_of_string(pipeline_is_durable(pipeline) ? "yes" : "no"));
    offer(selection, "save", bytes_of_string(""));
    offer(selection, "databases", resp_number_text(number, DATABASE_COUNT));
    offer(selection, "maxmemory", resp_number_text(number, (int64_t)pipeline->settings->data_memory));
    offer(selection, "maxmemory-policy", bytes_of_string("noeviction"));

    struct buffer letters = {0};
    events_show_choice(atomic_load(&pipeline->chosen_events), &letters);
    offer(selection, EVENTS_SETTING, buffer_bytes(&letters));
    selection->pairs.failed |= letters.failed;
    buffer_free(&letters);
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
        struct buffer value = {0};
        settings_show(&in_force, &SETTINGS[i], &value);
        offer(&selection, SETTINGS[i].name, buffer_bytes(&value));
        selection.pairs.failed |= value.failed;
        buffer_free(&value);
    }
    offer_redis_names(&selection, pipeline);

    reply_map(reply, session_version(call), selection.count);
    buffer_append(reply, buffer_bytes(&selection.pairs));
    reply->failed |= selection.pairs.failed;
    buffer_free(&selection.pairs);
    buffer_free(&selection.small_pattern);
    buffer_free(&selection.small_name);
    return BATON_OK;
}

int config_commands_set(struct session_call *call, struct buffer *reply)
{
    if (call->request.count % 2)
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    unsigned choice = 0;
    for (struct bytes pairs = resp_request_after(&call->request, 1), name;
         resp_arguments_next(&pairs, &name);) {
        if (!resp_argument_is(name, EVENTS_SETTING))
            return reply_error(reply, "ERR Unknown option or number of arguments for CONFIG SET - '%.*s'",
                               REPLY_QUOTE(name));
        if (!events_parse_choice(resp_arguments_take(&pairs), &choice))
            return reply_error(reply, "ERR CONFIG SET failed (possibly related to argument '" EVENTS_SETTING
                                      "') - Invalid event class character. Use '" EVENT_LETTERS "'.");
    }
    atomic_store(&call->recv->pipeline->chosen_events, choice);
    return reply_ok(reply);
}
