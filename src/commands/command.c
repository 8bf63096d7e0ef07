#include "commands/command.h"

#include <baton/wire.h>

#include "base/clock.h"
#include "commands/command_index.h"
#include "protocol/resp_reply.h"

static uint32_t range_end(const struct key_spec *spec, uint32_t count)
{
    int64_t last = spec->last < 0 ? (int64_t)count + spec->last : spec->last;
    return spec->first ? (uint32_t)MAX(MIN(last + 1, (int64_t)count), 0) : 0;
}

struct key_walk key_walk_start(const struct command *command, struct bytes arguments, uint32_t count)
{
    const struct key_spec *spec = &command->keys;
    return (struct key_walk){.spec = spec,
                             .rest = arguments,
                             .index = 1,
                             .count = count,
                             .next = (uint32_t)spec->first,
                             .end = range_end(spec, count),
                             .step = (uint32_t)spec->step,
                             .is_past_range = !spec->count_at && !*spec->keyword};
}

/* How many keys follow this argument, which is not one itself. A bad count is for the command to refuse. */
static uint32_t keys_after(const struct key_walk *walk, struct bytes argument)
{
    uint32_t left = walk->count - walk->index - 1;
    int64_t number;
    if (*walk->spec->keyword)
        return resp_argument_is(argument, walk->spec->keyword) ? left / 2 : 0;
    bool is_count = walk->index == (uint32_t)walk->spec->count_at && resp_number_parse(argument, &number);
    return is_count && number > 0 && number <= left ? (uint32_t)number : 0;
}

bool key_walk_find_more(struct key_walk *walk)
{
    while (!walk->is_past_range && walk->index < walk->count) {
        struct bytes argument = resp_arguments_take(&walk->rest);
        uint32_t key_count = keys_after(walk, argument);
        if (*walk->spec->before_two_names && resp_argument_is(argument, walk->spec->before_two_names))
            for (int i = 0; i < 2 && resp_arguments_next(&walk->rest, &argument); i++)
                walk->index++;
        walk->next = ++walk->index;
        walk->end = walk->next + key_count;
        walk->step = 1;
        walk->is_past_range = key_count > 0;
    }
    return walk->next < walk->end;
}

uint32_t command_key_count_max(const struct command *command, uint32_t count)
{
    const struct key_spec *spec = &command->keys;
    if (spec->count_at || *spec->keyword)
        return count - 1;
    uint32_t end = range_end(spec, count), first = (uint32_t)spec->first;
    return end > first ? (end - first - 1) / (uint32_t)spec->step + 1 : 0;
}

size_t command_count_subcommands(const struct command *command)
{
    size_t count = 0;
    while (command->subcommands && command->subcommands[count].name[0])
        count++;
    return count;
}

int command_write_help(const struct command *help, struct buffer *reply)
{
    const struct command *parent = command_index_find(bytes_of(help->name, strcspn(help->name, "|")));
    reply_array(reply, command_count_subcommands(parent));
    for (const struct command *each = parent->subcommands; each->name[0]; each++)
        buffer_printf(reply, "+%s: %s\r\n", strchr(each->name, '|') + 1, each->summary);
    return BATON_OK;
}

int command_help(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)access;
    return command_write_help(call->command, reply);
}

int command_refuse_long_key(struct buffer *reply)
{
    return reply_error(reply, "ERR key is longer than %d KiB", BATON_KEY_BYTES_MAX >> 10);
}

int command_refuse_subcommand(struct buffer *reply, const char *command, struct bytes subcommand)
{
    return reply_error(reply, "ERR unknown subcommand or wrong number of arguments for '%.*s'. Try %s HELP.",
                       REPLY_QUOTE(subcommand), command);
}

bool command_is_flush_mode(struct bytes arguments)
{
    struct bytes mode;
    return !resp_arguments_next(&arguments, &mode) ||
           (arguments.length == 0 && (resp_argument_is(mode, "sync") || resp_argument_is(mode, "async")));
}

int command_tell_time(struct time_source *time, struct buffer *reply)
{
    int64_t now_us = time->unix_us(time);
    uint8_t number[RESP_NUMBER_BYTES_MAX];
    reply_array(reply, 2);
    reply_bulk(reply, resp_number_text(number, now_us / 1000000));
    return reply_bulk(reply, resp_number_text(number, now_us % 1000000));
}
