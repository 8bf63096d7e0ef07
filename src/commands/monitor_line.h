/* What MONITOR shows of a command: a message to the one topic of its kind. Any thread. */
#pragma once

#include "commands/command.h"
#include "commands/message.h"

struct monitored {
    int64_t unix_us;
    unsigned database;
    const char *source;     /* the client's address, or "lua" */
    struct bytes arguments; /* with the name, in RESP */
    bool has_secrets;
};

/* As in Redis, operators' commands are left out. */
static inline bool monitor_line_shows(const struct command *command)
{
    return !(command->traits & COMMAND_IS_ADMIN);
}

static inline struct key_name monitor_line_topic(const struct key_hasher *hasher)
{
    return topic_name(hasher, TOPIC_MONITOR, bytes_of_string(""));
}

/* Without memory, the line is lost. */
void monitor_line_add(struct messages *messages, struct quota *memory, const struct key_hasher *hasher,
                      const struct monitored *command);
