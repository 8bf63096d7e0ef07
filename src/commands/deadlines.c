#include "commands/deadlines.h"

#include "commands/families.h"
#include "protocol/resp_arguments.h"
#include "protocol/resp_reply.h"

enum { MS_PER_SECOND = 1000 };

struct conditions {
    bool if_none, if_any, if_later, if_earlier;
};

bool deadlines_parse(struct access *access, struct bytes time, unsigned form, int64_t least,
                     const char *command_name, int64_t *deadline_ms, struct buffer *reply)
{
    int64_t amount;
    if (!resp_number_parse(time, &amount)) {
        reply_error(reply, REPLY_NOT_AN_INTEGER);
        return false;
    }
    int64_t unit_ms = form & OPTION_TIME_IN_MS ? 1 : MS_PER_SECOND;
    int64_t origin_ms = form & OPTION_TIME_IS_ABSOLUTE ? 0 : access_now_ms(access);
    if (amount < least || __builtin_mul_overflow(amount, unit_ms, &amount) ||
        __builtin_add_overflow(amount, origin_ms, deadline_ms)) {
        reply_error(reply, "ERR invalid expire time in '%s' command", command_name);
        return false;
    }
    return true;
}

int deadlines_set(struct access *access, int64_t deadline_ms)
{
    if (deadline_ms <= access_now_ms(access))
        return access_delete_and_announce(access);
    int status = access_change(access, &(struct change){.type = CHANGE_DEADLINE, .deadline_ms = deadline_ms});
    return access_announce_if_done(access, status, EVENT_GENERIC, "expire");
}

int deadlines_remove(struct access *access)
{
    if (deadlines_present(access) == NO_DEADLINE)
        return BATON_OK;
    int status = access_change(access, &(struct change){.type = CHANGE_DEADLINE, .deadline_ms = NO_DEADLINE});
    return access_announce_if_done(access, status, EVENT_GENERIC, "persist");
}

static bool parse_conditions(struct bytes arguments, struct conditions *conditions, struct buffer *reply)
{
    for (struct bytes word; resp_arguments_next(&arguments, &word);) {
        bool *condition = resp_argument_is(word, "nx")   ? &conditions->if_none
                          : resp_argument_is(word, "xx") ? &conditions->if_any
                          : resp_argument_is(word, "gt") ? &conditions->if_later
                          : resp_argument_is(word, "lt") ? &conditions->if_earlier
                                                         : NULL;
        if (!condition) {
            reply_error(reply, "ERR Unsupported option %.*s", REPLY_QUOTE(word));
            return false;
        }
        *condition = true;
    }
    if (conditions->if_none && (conditions->if_any || conditions->if_later || conditions->if_earlier))
        reply_error(reply, "ERR NX and XX, GT or LT options at the same time are not compatible");
    else if (conditions->if_later && conditions->if_earlier)
        reply_error(reply, "ERR GT and LT options at the same time are not compatible");
    else
        return true;
    return false;
}

/* No deadline counts as the latest one. */
static bool conditions_hold(struct conditions conditions, int64_t present_ms, int64_t wanted_ms)
{
    if (present_ms == NO_DEADLINE)
        return !conditions.if_any && !conditions.if_later;
    return !conditions.if_none && (!conditions.if_later || wanted_ms > present_ms) &&
           (!conditions.if_earlier || wanted_ms < present_ms);
}

int deadlines_expire(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments;
    struct bytes time = resp_arguments_take(&arguments);
    struct conditions conditions = {0};
    int64_t deadline_ms;
    if (!parse_conditions(arguments, &conditions, reply) ||
        !deadlines_parse(access, time, call->command->options, INT64_MIN, call->command->name, &deadline_ms,
                         reply))
        return BATON_OK;

    bool applies = access->row && conditions_hold(conditions, row_deadline(access->row), deadline_ms);
    reply_integer(reply, applies);
    return applies ? deadlines_set(access, deadline_ms) : BATON_OK;
}

int deadlines_persist(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)call;
    reply_integer(reply, deadlines_present(access) != NO_DEADLINE);
    return deadlines_remove(access);
}

int deadlines_ttl(struct access *access, const struct call *call, struct buffer *reply)
{
    enum { NO_KEY = -2, LASTS_FOREVER = -1 };
    if (deadlines_present(access) == NO_DEADLINE)
        return reply_integer(reply, access->row ? LASTS_FOREVER : NO_KEY);

    int64_t origin_ms = call->command->options & OPTION_TIME_IS_ABSOLUTE ? 0 : access_now_ms(access);
    int64_t ms = row_deadline(access->row) - origin_ms;
    int64_t nearest_seconds = ms / MS_PER_SECOND + (ms % MS_PER_SECOND >= MS_PER_SECOND / 2);
    return reply_integer(reply, call->command->options & OPTION_TIME_IN_MS ? ms : nearest_seconds);
}
