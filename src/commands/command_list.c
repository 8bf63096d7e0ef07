#include "commands/command_list.h"

#include <baton/wire.h>

#include "base/progress.h"
#include "commands/access.h"
#include "protocol/resp_reply.h"

/* A generous share of a row's header, its rounding and its index. */
enum { ROW_OVERHEAD_BYTES = 48, PREFETCH_KEYS = 64 };

void write_demand_add(struct write_demand *demand, const struct command *command, struct bytes arguments,
                      uint32_t count)
{
    demand->publishes |= (command->traits & (COMMAND_PUBLISHES | COMMAND_IS_SCRIPT)) != 0;
    if (!(command->traits & COMMAND_WRITES))
        return;
    demand->only_flushes =
        (command->traits & COMMAND_ON_ALL_PARTITIONS) && (demand->only_flushes || !demand->writes);
    demand->writes = true;
    /* Each of its writes is admitted when it runs. */
    if (unlikely(command->traits & COMMAND_IS_SCRIPT))
        return;
    size_t keys =
        command->traits & COMMAND_ON_ALL_PARTITIONS ? DATABASE_COUNT : command_key_count_max(command, count);
    demand->grows |= command_grows(command);
    demand->bytes += arguments.length;
    /* One that deletes a row's parts may then delete the row, and name it twice. */
    demand->redo_bytes += arguments.length * (command_grows(command) ? 1 : 2) + count * RECORD_HEADER_BYTES +
                          keys * 2 * REDO_CHANGE_OVERHEAD_BYTES;
    if (command_grows(command))
        demand->memory_bytes += arguments.length + count / 2 * (size_t)ROW_OVERHEAD_BYTES;
}

void command_list_add_watch(struct command_list *list, struct watch *watch)
{
    list->watches[list->watch_count++] = watch;
    list->keys[list->key_count++] = (struct listed_key){.name = watch->name};
}

void command_list_add_answer(struct command_list *list, size_t length_before)
{
    list->commands[list->command_count++] =
        (struct listed_command){.arguments.length = list->answers.length - length_before};
}

/* False, with the error among the answers, if the keys are not ones that it could run on. */
static bool add_keys(struct command_list *list, const struct store *store,
                     const struct listed_command *listed)
{
    const struct command *command = listed->command;
    if (command->keys.last == -1 &&
        (listed->count - (uint32_t)command->keys.first) % (uint32_t)command->keys.step) {
        reply_wrong_arity(&list->answers, command->name);
        return false;
    }
    struct key_walk walk = key_walk_start(command, listed->arguments, listed->count);
    for (struct bytes key, values; key_walk_next(&walk, &key, &values);) {
        if (unlikely(key.length > BATON_KEY_BYTES_MAX)) {
            command_refuse_long_key(&list->answers);
            return false;
        }
        list->keys[list->key_count++] =
            (struct listed_key){.name = store_name_in_database(store, listed->database, key),
                                .values_length = (uint32_t)values.length,
                                .is_written = command->traits & COMMAND_WRITES,
                                .is_in_any_database = command->options & OPTION_IN_ANY_DATABASE};
    }
    return true;
}

HOT_LOOP void command_list_add(struct command_list *list, const struct store *store,
                               const struct command *command, struct bytes arguments, uint32_t count,
                               unsigned database)
{
    struct listed_command *listed = &list->commands[list->command_count];
    *listed = (struct listed_command){command, arguments, count, .database = (uint8_t)database};
    uint32_t first_key = list->key_count;
    size_t answers_length = list->answers.length;
    if (unlikely(!add_keys(list, store, listed))) {
        list->key_count = first_key;
        command_list_add_answer(list, answers_length);
        return;
    }
    listed->key_count = list->key_count - first_key;
    list->command_count++;
    list->traits |= command->traits;
    list->copy_count += (command->traits & COMMAND_COPIES) != 0;
    list->empties_kv |= (command->traits & COMMAND_ON_ALL_PARTITIONS) && (command->traits & COMMAND_WRITES) &&
                        (database == 0 || (command->options & OPTION_ALL_DATABASES));
}

/* Earlier commands of an EXEC may add to a row, and pass it from key to key. So each copy is taken to be of
 * the largest row, plus all that the list's writes bring. That is counted generously, since a small row that
 * grows large is logged part by part. */
size_t command_list_measure_copies(const struct command_list *list, struct keyspace *keyspace)
{
    size_t largest = 0, longest_key = 0;
    for (uint32_t i = list->watch_count; i < list->key_count; i++) {
        struct access access;
        require(access_locate(&access, keyspace, &list->keys[i].name));
        longest_key = MAX(longest_key, access.key.length);
        if (access.row)
            largest = MAX(largest, access_rename_bytes(access.row, bytes_of(NULL, 0)));
    }
    size_t added = list->command_count > 1 ? 4 * list->demand.bytes + 8 * KIB : 0;
    return list->copy_count * (largest + longest_key + added + 2 * REDO_CHANGE_OVERHEAD_BYTES);
}

/* The first keys are the runner's to prefetch, together with those of its neighbours. */
static void prefetch_if_due(const struct command_list *list, const struct listed_key *key,
                            const struct store *store)
{
    size_t index = (size_t)(key - list->keys);
    if (likely(index % PREFETCH_KEYS != 0 || index == 0))
        return;
    progress_show();
    size_t end = MIN(index + PREFETCH_KEYS, list->key_count);
    for (size_t i = index; i < end; i++)
        store_prefetch(store, list->keys[i].name.table, list->keys[i].name.hash, hash_index_prefetch_bucket);
    for (size_t i = index; i < end; i++)
        store_prefetch(store, list->keys[i].name.table, list->keys[i].name.hash, hash_index_prefetch_row);
}

static struct bytes after_key(const struct listed_key *key, size_t length)
{
    return bytes_of(key->name.key.data + key->name.key.length + strlen("\r\n"), length);
}

static int run_on_key(const struct listed_key *key, struct keyspace *keyspace, const struct call *call,
                      struct buffer *reply)
{
    struct access access;
    bool is_open = access_open(&access, keyspace, &key->name);
    require(is_open);
    access_note_use(&access, call->command);
    int status = call->command->run(&access, call, reply);
    access_close(&access);
    return status;
}

static void run_part(const struct listed_command *listed, enum resp_version version,
                     const struct listed_key *key, struct keyspace *keyspace, struct buffer *output)
{
    struct call call = {.command = listed->command,
                        .arguments = after_key(key, key->values_length),
                        .count = (uint32_t)listed->command->keys.step - 1,
                        .version = version,
                        .table = database_table(listed->database)};
    int status = run_on_key(key, keyspace, &call, output);
    require(status == BATON_OK);
}

void command_list_run_part(const struct command_list *list, const struct listed_key *key,
                           struct keyspace *keyspace, struct buffer *output)
{
    run_part(list->commands, list->version, key, keyspace, output);
}

struct combiner combiner_begin(const struct listed_command *command, struct buffer *reply)
{
    if (command->command->parts == PARTS_AS_ARRAY)
        reply_array(reply, command->key_count);
    return (struct combiner){.parts = command->command->parts};
}

void combiner_end(const struct combiner *combiner, struct buffer *reply)
{
    if (combiner->parts == PARTS_AS_SUM)
        reply_integer(reply, combiner->sum);
    else if (combiner->parts == PARTS_AS_OK)
        reply_ok(reply);
}

static void run_parts(const struct command_list *list, const struct listed_command *listed,
                      const struct listed_key *keys, struct keyspace *keyspace, struct buffer *reply)
{
    struct combiner combiner = combiner_begin(listed, reply);
    for (const struct listed_key *key = keys; key < keys + listed->key_count; key++) {
        if (unlikely(keyspace_reply_is_lost(keyspace, reply)) && !key->is_written)
            return;
        prefetch_if_due(list, key, keyspace->store);
        size_t start = reply->length;
        run_part(listed, list->version, key, keyspace, reply);
        if (combiner.parts != PARTS_AS_ARRAY && !reply->failed) {
            combiner_add(&combiner, bytes_of(reply->data + start, reply->length - start), reply);
            reply->length = start;
        }
    }
    combiner_end(&combiner, reply);
}

static void end_progress(struct command_list *list, struct keyspace *keyspace)
{
    if (list->progress)
        list->progress->end(list->progress, keyspace);
    list->progress = NULL;
}

static int run_without_key(const struct command_list *list, struct keyspace *keyspace,
                           const struct call *call, struct buffer *reply)
{
    int status;
    do {
        status = call->command->run(&(struct access){.keyspace = keyspace}, call, reply);
        progress_show();
    } while (status == COMMAND_UNFINISHED && list->is_exec);
    return status;
}

static int run_command(struct command_list *list, const struct listed_command *listed,
                       const struct listed_key *keys, struct keyspace *keyspace, struct buffer *reply)
{
    const struct command *command = listed->command;
    if (command->parts != PARTS_NONE) {
        run_parts(list, listed, keys, keyspace, reply);
        return BATON_OK;
    }
    struct call call = {command, listed->arguments, listed->count - 1, list->version,
                        .table = database_table(listed->database)};
    call.progress = &list->progress;
    if (unlikely(command->keys.first != 1))
        return run_without_key(list, keyspace, &call, reply);
    prefetch_if_due(list, keys, keyspace->store);
    call.arguments = after_key(keys, 0);
    call.arguments.length = (size_t)(listed->arguments.data + listed->arguments.length - call.arguments.data);
    call.count--;
    return run_on_key(keys, keyspace, &call, reply);
}

/* False if a watched key has changed. */
static bool use_watches(struct command_list *list, struct keyspace *keyspace)
{
    bool holds = true;
    for (uint32_t i = 0; i < list->watch_count; i++) {
        struct watch *watch = list->watches[i];
        struct access access;
        prefetch_if_due(list, &list->keys[i], keyspace->store);
        access_open(&access, keyspace, &watch->name);
        access_close(&access);
        if (list->is_exec)
            holds &= !watch->is_touched && !(watch->was_present && !access.row);
        else
            watches_add(&access.cursor.partition->watches, watch, access.row != NULL);
    }
    return holds;
}

/* Once the reply is lost, so is the connection, but the writes must all be made. */
HOT_LOOP int command_list_run(struct command_list *list, struct keyspace *keyspace, struct buffer *reply)
{
    if (unlikely(list->watch_count) && !use_watches(list, keyspace))
        return reply_null_array(reply, list->version);
    list->has_run = true;
    reply->failed |= list->answers.failed;
    if (list->is_exec)
        reply_array(reply, list->command_count);

    const struct listed_key *keys = list->keys + list->watch_count;
    size_t answer_at = 0;
    for (const struct listed_command *listed = list->commands; listed < list->commands + list->command_count;
         keys += listed++->key_count) {
        bool is_lost = keyspace_reply_is_lost(keyspace, reply);
        size_t start = reply->length;
        int status = BATON_OK;
        if (unlikely(!listed->command)) {
            if (!is_lost)
                buffer_append(reply, bytes_of(list->answers.data + answer_at, listed->arguments.length));
            answer_at += listed->arguments.length;
        } else if (likely(!is_lost) || (listed->command->traits & (COMMAND_WRITES | COMMAND_PUBLISHES))) {
            status = run_command(list, listed, keys, keyspace, reply);
        }
        if (!list->is_exec && unlikely(status != BATON_OK))
            return status;
        if (unlikely(list->progress))
            end_progress(list, keyspace);
        if (unlikely(status != BATON_OK) && status != COMMAND_BLOCKS) {
            reply->length = start;
            reply_refusal(reply, status);
        }
        if (list->is_exec && unlikely(reply_is_error(reply, start)))
            tally_count_error(keyspace->tally, listed->command, reply, start);
    }
    return BATON_OK;
}

void command_list_end(struct command_list *list, struct keyspace *keyspace)
{
    end_progress(list, keyspace);
    for (uint32_t i = 0; i < list->watch_count; i++) {
        struct watch *watch = list->watches[i];
        if (list->is_exec)
            watches_end(&store_partition(keyspace->store, watch->name.hash)->watches, watch);
        watch_let_go(watch);
    }
    if (unlikely(list->answers.data))
        buffer_free(&list->answers);
}
