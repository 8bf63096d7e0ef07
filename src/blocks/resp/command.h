/* Redis's commands: one row each, in command.c. A command runs in one of three ways:
 *
 *   with `answer`   recv answers it itself
 *   with `plan`     it becomes steps on several keys or partitions
 *   with neither    its `operation` runs on its one key
 *
 * The table is for any thread; a call is on recv's. */
#pragma once

#include "blocks/recv/intake.h"
#include "protocol/resp_parser.h"

enum command_flag {
    COMMAND_NEEDS_NO_PASSWORD = 1 << 0,
    /* It has an `answer`, but must say LOADING like those that need the data. */
    COMMAND_WAITS_FOR_DATA = 1 << 1,
    /* Its answer shows the effects of earlier commands, so it waits for them. */
    COMMAND_IS_A_BARRIER = 1 << 2,
    /* Its answer is its argument, which may be as large as a value. */
    COMMAND_ECHOES = 1 << 3,
    /* With one key, it needs no plan. */
    COMMAND_MAY_GO_ALONE = 1 << 4,
    /* After MULTI, it runs at once... */
    COMMAND_IS_NEVER_QUEUED = 1 << 5,
    /* ...or is refused. */
    COMMAND_IS_NEVER_IN_MULTI = 1 << 6,
    COMMAND_IS_EXEC = 1 << 7,
};

struct call;

/* Both write Redis's errors as replies. An answer returns an enum baton_status. A planner is given the plan's
 * last command, adds its steps, and sets its `opening`; or it writes a reply to its `carried`. */
typedef int command_answer(struct call *call, struct buffer *reply);
typedef void command_planner(const struct call *call, struct plan *plan, struct plan_command *planned);

struct command {
    char name[24]; /* in lower case; a subcommand's is "client|id" */
    int arity;     /* counts the name; a negative one is the least */
    const char *group;
    const char *summary;
    struct {
        int first, last, step; /* among the arguments; `last` is -1 for all, and `first` 0 for none */
    } keys;
    enum operation operation;
    unsigned options;
    unsigned flags;
    command_answer *answer;
    command_planner *plan;
    const struct command *subcommands;
};

/* Like a list of subcommands, it ends with an empty name. */
extern const struct command COMMANDS[];

/* In any letter case. NULL if there is none. */
const struct command *command_find(struct bytes name);
const struct command *command_find_subcommand(const struct command *command, struct bytes name);

static inline bool command_takes(const struct command *command, uint32_t count)
{
    return command->arity > 0 ? count == (uint32_t)command->arity : count >= (uint32_t)-command->arity;
}

static inline bool command_writes(const struct command *command)
{
    return !command->answer && (OPERATION_TABLE[command->operation].traits & OPERATION_WRITES);
}

/* Takes the command's next key from the arguments that follow its name, with what belongs to that key. */
static inline bool command_next_key(const struct command *command, struct bytes *arguments, struct bytes *key,
                                    struct bytes *values)
{
    if (command->keys.first == 0 || !resp_arguments_next(arguments, key))
        return false;
    *values = *arguments;
    if (command->keys.last == 1)
        arguments->length = 0;
    for (int i = 1; i < command->keys.step && arguments->length > 0; i++)
        resp_arguments_take(arguments);
    values->length -= arguments->length;
    return true;
}

/* What a connection remembers between commands. */
struct session {
    struct resp_parser parser;
    struct buffer name;
    bool is_quitting;

    bool is_in_multi;
    bool has_refused_in_multi;
    struct buffer queue; /* see multi.c */
    size_t queued_parts;
    bool has_queued_write;
    struct buffer watches; /* pointers to struct watch */
};

struct call {
    struct recv *recv;
    struct connection *connection;
    struct session *session;
    const struct command *command;
    struct resp_request request;
};

static inline enum dialect call_dialect(const struct call *call)
{
    return call->connection->reading.dialect;
}

/* The operation of a command on one key. */
static inline struct request call_key_request(const struct call *call)
{
    struct request draft = {.opcode = (uint8_t)call->command->operation,
                            .options = (uint16_t)call->command->options,
                            .argument = call->request.count - 2};
    request_set_sections(&draft, call->request.leading[1], resp_request_after(&call->request, 1));
    return draft;
}
