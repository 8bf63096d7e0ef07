/* Commands that take effect at one moment: one command on several keys or on all partitions, or all of an
 * EXEC. Their keys are known and hashed before they run. The list is built on one thread, and then run by
 * whoever may work on the partitions of all those keys.
 *
 * It is admitted as a whole, by what it brings with it, and then runs to its end: there is nothing to roll
 * back. An error of one command in an EXEC is that command's reply. */
#pragma once

#include "commands/command.h"
#include "commands/keyspace.h"

struct listed_key {
    struct key_name name;
    uint32_t values_length; /* of the arguments that belong to it */
    bool is_written;
    bool is_in_any_database;
};

struct listed_command {
    const struct command *command; /* NULL if its reply is among the `answers` */
    struct bytes arguments;        /* after the name; for an answer, only the length counts */
    uint32_t count;                /* with the name */
    uint32_t key_count;
    uint8_t database;
};

/* What a list's writes may need, as an upper bound that recv works out from their arguments alone. */
struct write_demand {
    bool writes, grows, publishes;
    bool only_flushes;
    size_t bytes;      /* of the arguments of its writes */
    size_t redo_bytes; /* the most that they can log, but for rows that they copy */
    size_t memory_bytes;
};

struct command_list {
    /* The arrays are the builder's. The first keys are those of the watches. */
    struct listed_command *commands;
    struct listed_key *keys;
    struct watch **watches;
    uint32_t command_count, key_count, watch_count;
    struct buffer answers;

    /* An EXEC checks its watches, and its reply is an array. Any other list adds its watches. */
    bool is_exec;
    enum resp_version version;
    unsigned traits; /* of all commands together */
    bool empties_kv; /* or may, as a script that can write any key */
    uint32_t copy_count;
    struct write_demand demand;

    struct command_progress *progress;
    bool has_run; /* unless a watch has stopped it */
};

/* Adds what a write with these arguments after its name brings. */
void write_demand_add(struct write_demand *demand, const struct command *command, struct bytes arguments,
                      uint32_t count);

/* Takes over one hold of the watch. Watches come before all commands. */
void command_list_add_watch(struct command_list *list, struct watch *watch);
/* The arguments must last as long as the list. */
void command_list_add(struct command_list *list, const struct store *store, const struct command *command,
                      struct bytes arguments, uint32_t count, unsigned database);
/* For a command whose reply has just been appended to `answers`, which had this length before. */
void command_list_add_answer(struct command_list *list, size_t length_before);

/* Whether it is one command of independent parts: then each key is one call of command_list_run_part(). */
static inline bool command_list_has_parts(const struct command_list *list)
{
    return !list->is_exec && list->command_count == 1 && list->commands->command &&
           list->commands->command->parts != PARTS_NONE;
}

/* The most that its copies can log, as the rows stand now. */
size_t command_list_measure_copies(const struct command_list *list, struct keyspace *keyspace);

/* Returns an enum baton_status, or for a lone command what that returns. */
int command_list_run(struct command_list *list, struct keyspace *keyspace, struct buffer *reply);
void command_list_run_part(const struct command_list *list, const struct listed_key *key,
                           struct keyspace *keyspace, struct buffer *output);

/* Makes one reply of the replies of parts, which it is given in the order of their keys. */
struct combiner {
    enum command_parts parts;
    int64_t sum;
};

struct combiner combiner_begin(const struct listed_command *command, struct buffer *reply);
void combiner_end(const struct combiner *combiner, struct buffer *reply);

static inline void combiner_add(struct combiner *combiner, struct bytes part, struct buffer *reply)
{
    if (combiner->parts == PARTS_AS_ARRAY)
        buffer_append(reply, part);
    else
        combiner->sum += part.length > 1 && part.data[1] == '1';
}

/* Frees what it holds, whether or not it has run. An EXEC's watches end. */
void command_list_end(struct command_list *list, struct keyspace *keyspace);
