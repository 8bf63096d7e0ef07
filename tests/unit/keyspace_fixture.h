/* A keyspace with no node around it, for tests of the types. Redis's commands run on it and log their redo,
 * and its rows can be copied, moved and replayed as checkpoints and recovery do that. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "commands/access.h"
#include "commands/command_list.h"
#include "protocol/resp_reply.h"

/* The two lie in different partitions. */
#define LIVE "live"
#define OTHER "other"

struct sandbox {
    struct store store;
    struct redo_space space;
    struct redo redo;
    struct keyspace keyspace;
    struct random random;
    struct buffer arguments, reply;
    struct tally tally;
    size_t replayed_bytes; /* of the log */
};

static inline struct row_cursor sandbox_seek(struct sandbox *sandbox, const char *key)
{
    struct key_name name = store_name_in_database(&sandbox->store, 0, bytes_of_string(key));
    struct partition *partition = store_partition(&sandbox->store, name.hash);
    struct row_cursor cursor;
    row_cursor_seek(&cursor, partition, &partition->kv, name.hash, name.key);
    return cursor;
}

/* Its clock stands still. Its hash's secret is fixed, but not zeros, under which names collide at will. */
static inline struct sandbox *sandbox_create(void)
{
    struct sandbox *sandbox = memory_need_aligned(sizeof *sandbox);
    struct key_hasher hasher;
    for (size_t i = 0; i < sizeof hasher.secret; i++)
        hasher.secret[i] = (uint8_t)random_next(&sandbox->random);
    store_init(&sandbox->store, 2, 256 * MIB, &hasher, ROW_TYPES);
    while (sandbox_seek(sandbox, LIVE).partition == sandbox_seek(sandbox, OTHER).partition)
        sandbox->store.hasher.secret[random_below(&sandbox->random, sizeof sandbox->store.hasher.secret)]++;
    redo_space_init(&sandbox->space, GIB);
    sandbox->space.allocated = GIB;
    sandbox->redo.space = &sandbox->space;
    for (unsigned i = 0; i < sandbox->store.partition_count; i++)
        sandbox->store.partitions[i]->redo = &sandbox->redo;
    sandbox->keyspace = (struct keyspace){.store = &sandbox->store,
                                          .tally = &sandbox->tally,
                                          .redo = &sandbox->redo,
                                          .reply_bytes_max = GIB,
                                          .now_ms = 1000000};
    return sandbox;
}

/* Also checks that all memory was counted as it came and went. */
static inline void sandbox_destroy(struct sandbox *sandbox)
{
    store_destroy(&sandbox->store);
    require(quota_used(&sandbox->store.memory) == 0);
    buffer_free(&sandbox->redo.records);
    buffer_free(&sandbox->arguments);
    buffer_free(&sandbox->reply);
    free(sandbox);
}

static inline const struct command *sandbox_find_command(const char *name, const char *rest)
{
    const struct command *command = COMMANDS;
    while (command->name[0] && strcmp(command->name, name) != 0)
        command++;
    if (command->subcommands)
        for (command = command->subcommands; command->name[0]; command++)
            if (strncmp(command->name + strlen(name) + 1, rest, strcspn(rest, " ")) == 0)
                break;
    require(command->name[0]);
    return command;
}

/* The words are set apart by spaces, with the command's name in lower case. The reply holds until the next
 * one. Also checks that the command logs no more than was claimed for it. */
__attribute__((format(printf, 2, 3))) static inline struct bytes sandbox_run(struct sandbox *sandbox,
                                                                             const char *format, ...)
{
    char *line, *rest;
    va_list values;
    va_start(values, format);
    require(vasprintf(&line, format, values) > 0);
    va_end(values);
    const char *name = strtok_r(line, " ", &rest);
    const struct command *command = sandbox_find_command(name, rest);
    uint32_t count = 1;
    buffer_clear(&sandbox->arguments);
    for (const char *word; (word = strtok_r(NULL, " ", &rest)); count++)
        reply_string(&sandbox->arguments, word);
    free(line);
    require(command_takes(command, count));

    struct listed_command listed;
    struct listed_key keys[8];
    struct command_list list = {.commands = &listed, .keys = keys, .version = RESP2};
    write_demand_add(&list.demand, command, buffer_bytes(&sandbox->arguments), count);
    command_list_add(&list, &sandbox->store, command, buffer_bytes(&sandbox->arguments), count, 0);
    struct redo *redo = &sandbox->redo;
    size_t logged_before = redo->records.length;
    buffer_clear(&sandbox->reply);
    keyspace_begin_admitted(&sandbox->keyspace, list.demand.bytes);
    int status = command_list_run(&list, &sandbox->keyspace, &sandbox->reply);
    keyspace_end_admitted(&sandbox->keyspace);
    command_list_end(&list, &sandbox->keyspace);
    require(status == BATON_OK);
    require(redo->records.length - logged_before <=
            list.demand.redo_bytes + redo->claimed_bytes - redo->spare_bytes);
    redo_settle(redo);
    return buffer_bytes(&sandbox->reply);
}

/* As recovery does it, so nothing is logged. */
static inline void sandbox_apply(struct sandbox *sandbox, const char *key, struct change change)
{
    struct row_cursor cursor = sandbox_seek(sandbox, key);
    change.key = bytes_of_string(key);
    require(types_accept(&change));
    row_cursor_apply(&cursor, &change, true);
}

static inline void sandbox_move(struct sandbox *sandbox, const char *from, const char *to)
{
    struct row_cursor source = sandbox_seek(sandbox, from), target = sandbox_seek(sandbox, to);
    row_cursor_rename(&source, &target, bytes_of_string(to));
}

static inline void sandbox_free_garbage(struct sandbox *sandbox)
{
    for (unsigned i = 0; i < sandbox->store.partition_count; i++)
        while (partition_free_garbage(sandbox->store.partitions[i])) {
        }
}

/* Applies a change to LIVE that leaves garbage. Returns the most bytes that it or a later slice has freed. */
static inline size_t sandbox_free_in_slices(struct sandbox *sandbox, struct change change)
{
    size_t used_bytes = store_used_bytes(&sandbox->store), most = 0;
    sandbox_apply(sandbox, LIVE, change);
    for (bool has_more = true; has_more;
         has_more = partition_free_garbage(sandbox_seek(sandbox, LIVE).partition)) {
        most = MAX(most, used_bytes - store_used_bytes(&sandbox->store));
        used_bytes = store_used_bytes(&sandbox->store);
    }
    return most;
}

static inline void sandbox_start_log(struct sandbox *sandbox)
{
    redo_settle(&sandbox->redo);
    redo_space_remove_records(&sandbox->space, sandbox->redo.records.length);
    buffer_free(&sandbox->redo.records);
    sandbox->redo = (struct redo){.space = &sandbox->space};
    sandbox->replayed_bytes = 0;
}

static inline void sandbox_replay_up_to(struct sandbox *sandbox, size_t length)
{
    struct record_reader reader = {0};
    struct bytes records = bytes_of(sandbox->redo.records.data, length);
    struct change change;
    for (struct record record; record_take(&records, &record);)
        if (record_read(&reader, &record, &change) && bytes_equal(change.key, bytes_of_string(LIVE)) &&
            length - records.length > sandbox->replayed_bytes)
            sandbox_apply(sandbox, OTHER, change);
    sandbox->replayed_bytes = length;
}

/* Applies to OTHER what has been logged for LIVE, and not yet been replayed. */
static inline void sandbox_replay_log(struct sandbox *sandbox)
{
    sandbox_replay_up_to(sandbox, sandbox->redo.records.length);
}

/* Now and then it does part of that, as a replay does between two slices of a copy. */
static inline void sandbox_replay_some(struct sandbox *sandbox)
{
    size_t left = sandbox->redo.records.length - sandbox->replayed_bytes;
    if (random_below(&sandbox->random, 8) == 0)
        sandbox_replay_up_to(sandbox, sandbox->replayed_bytes + random_below(&sandbox->random, left + 1));
}

/* Of LIVE to OTHER, as a checkpoint makes it. LIVE may change in any way between two slices. */
struct sandbox_copy {
    struct sandbox *sandbox;
    uint64_t position;
    struct body_size size; /* of the parts so far */
};

static inline struct sandbox_copy sandbox_start_copy(struct sandbox *sandbox)
{
    const struct row *row = sandbox_seek(sandbox, LIVE).row;
    sandbox_apply(sandbox, OTHER, row ? change_of_row(row) : (struct change){.type = CHANGE_DELETE});
    return (struct sandbox_copy){sandbox, .position = row && row->is_large ? 0 : ROW_SLICES_END};
}

static inline void sandbox_copy_part(void *context, struct change *part)
{
    struct sandbox_copy *copy = context;
    copy->size.parts++;
    copy->size.bytes += part->part.length + part->value.length;
    sandbox_apply(copy->sandbox, OTHER, *part);
}

/* For a copy that only runs beside the one under test. */
static inline void sandbox_ignore_part(void *context, struct change *part)
{
    (void)context, (void)part;
}

/* False if there was none left. */
static inline bool sandbox_copy_slice(struct sandbox_copy *copy, size_t bytes)
{
    const struct row *row = sandbox_seek(copy->sandbox, LIVE).row;
    if (copy->position == ROW_SLICES_END || !row || !row->is_large)
        return false;
    copy->position =
        ROW_TYPES[row->kind]->copy_slice(row_body(row), copy->position, bytes, sandbox_copy_part, copy);
    return true;
}

/* Also checks that measure() is a bound. */
static inline void sandbox_copy_whole(struct sandbox *sandbox, size_t slice_bytes)
{
    struct sandbox_copy copy = sandbox_start_copy(sandbox);
    while (sandbox_copy_slice(&copy, slice_bytes)) {
    }
    struct body_size bound = types_measure(sandbox_seek(sandbox, LIVE).row);
    require(copy.size.parts <= bound.parts && copy.size.bytes <= bound.bytes);
}
