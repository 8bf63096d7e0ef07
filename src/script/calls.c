#include "script/calls.h"

#include <baton/wire.h>
#include <stdlib.h>

#include "commands/command_index.h"
#include "commands/databases.h"
#include "commands/monitor_line.h"
#include "commands/users.h"
#include "protocol/resp_reply.h"

#define NOT_ALLOWED "ERR This Redis command is not allowed from script"
/* A node with less room than this counts as full. */
#define FULL_WITHIN_BYTES (4 * KIB)

static int compare_keys(const void *a, const void *b)
{
    const struct bytes *first = a, *second = b;
    if (first->length != second->length)
        return first->length < second->length ? -1 : 1;
    return memcmp(first->data, second->data, first->length);
}

bool script_calls_declare(struct script_calls *calls, struct bytes arguments, uint32_t count)
{
    buffer_clear(&calls->declared_keys);
    struct bytes *keys = (void *)buffer_reserve(&calls->declared_keys, count * sizeof *keys);
    if (!keys)
        return false;
    for (uint32_t i = 0; i < count; i++)
        keys[i] = resp_arguments_take(&arguments);
    calls->declared_keys.length = count * sizeof *keys;
    qsort(keys, count, sizeof *keys, compare_keys);
    return true;
}

static bool is_declared(const struct script_calls *calls, const struct key_name *name)
{
    const struct buffer *keys = &calls->declared_keys;
    return bsearch(&name->key, keys->data, keys->length / sizeof name->key, sizeof name->key, compare_keys);
}

/* False, with the error in the reply, if the list needs more than the script has been given. */
static bool keeps_to_declared_keys(struct script_calls *calls, const struct command_list *list)
{
    if (list->traits & COMMAND_ON_ALL_PARTITIONS) {
        reply_error(&calls->reply, "ERR Script attempted to call '%s', which ScriptKeys=declared forbids",
                    list->commands->command->name);
        return false;
    }
    for (const struct listed_key *key = list->keys; key < list->keys + list->key_count; key++) {
        if (!is_declared(calls, &key->name)) {
            reply_error(&calls->reply,
                        "ERR Script attempted to access the undeclared key '%.*s', which ScriptKeys=declared "
                        "forbids",
                        REPLY_QUOTE(key->name.key));
            return false;
        }
    }
    return true;
}

/* The same if it needs a key of another group. */
static bool keeps_to_own_slots(struct script_calls *calls, const struct command_list *list)
{
    const struct store *store = calls->keyspace->store;
    for (uint32_t i = 0; unlikely(store->is_sharded) && i < list->key_count; i++) {
        const struct slot_ledger *ledger = store_partition(store, list->keys[i].name.hash)->ledger;
        if (!ledger || !slot_set_has_key(&ledger->owned.set, list->keys[i].name.key)) {
            reply_error(&calls->reply, "ERR Script attempted to access a non local key in a cluster node");
            return false;
        }
    }
    return true;
}

/* A script that has all partitions can free the garbage of any. */
static bool make_room(const struct script_calls *calls, struct partition *partition, size_t bytes)
{
    const struct store *store = calls->keyspace->store;
    if (likely(partition_make_room(partition, bytes)))
        return true;
    for (unsigned i = 0; i < store->partition_count && !calls->keeps_to_its_keys; i++)
        if (partition_make_room(store->partitions[i], bytes))
            return true;
    return false;
}

/* A partition's spare bytes are reserved for it alone, so they don't count as room. */
static bool node_has_room(struct partition *partition)
{
    return partition_make_room(partition, partition->arena.spare_bytes + FULL_WITHIN_BYTES);
}

bool script_calls_has_room(const struct script_calls *calls)
{
    const struct store *store = calls->keyspace->store;
    if (!calls->keeps_to_its_keys) {
        for (unsigned i = 0; i < store->partition_count; i++)
            if (node_has_room(store->partitions[i]))
                return true;
        return false;
    }
    if (calls->declared_keys.length == 0)
        return true;
    const struct bytes *key = (const void *)calls->declared_keys.data;
    struct key_name name = store_name_in_database(store, calls->database, *key);
    return node_has_room(store_partition(store, name.hash));
}

static int run_list(struct script_calls *calls, struct command_list *list)
{
    struct keyspace *keyspace = calls->keyspace;
    size_t clients_limit = keyspace->reply_bytes_max;
    keyspace->reply_bytes_max = calls->reply_bytes_max;
    int status;
    do
        status = command_list_run(list, keyspace, &calls->reply);
    while (status == COMMAND_UNFINISHED && !calls->guard->stop);
    keyspace->reply_bytes_max = clients_limit;
    return status == COMMAND_BLOCKS || status == COMMAND_UNFINISHED ? BATON_OK : status;
}

static int admit_and_run(struct script_calls *calls, struct command_list *list)
{
    struct keyspace *keyspace = calls->keyspace;
    struct growth growth = {list->demand.memory_bytes, list->demand.redo_bytes};
    struct partition *partition = list->key_count ? store_partition(keyspace->store, list->keys->name.hash)
                                                  : keyspace->store->partitions[0];
    if (growth.memory_bytes)
        make_room(calls, partition, growth.memory_bytes);
    int status = keyspace_claim(keyspace, partition, growth);
    if (status != BATON_OK)
        return status;

    bool logs_in_one_place =
        partition->redo && list->key_count == 1 && !(list->traits & COMMAND_ON_ALL_PARTITIONS);
    size_t length = logs_in_one_place ? partition->redo->records.length : 0;
    status = run_list(calls, list);
    if (logs_in_one_place)
        keyspace_correct_claim(keyspace, growth.redo_bytes, partition->redo->records.length - length);
    keyspace->may_overdraw |= status == BATON_OK;
    return status;
}

static int run_on_data(struct script_calls *calls, const struct command *command, struct bytes arguments,
                       uint32_t count)
{
    struct listed_command listed;
    struct command_list list = {.commands = &listed, .version = calls->version};
    buffer_clear(&calls->keys);
    list.keys =
        (void *)buffer_reserve(&calls->keys, command_key_count_max(command, count) * sizeof *list.keys);
    if (!list.keys)
        return BATON_BUFFERS_FULL;
    command_list_add(&list, calls->keyspace->store, command, arguments, count, calls->database);
    int status = BATON_OK;
    if (calls->keeps_to_its_keys ? keeps_to_declared_keys(calls, &list) : keeps_to_own_slots(calls, &list)) {
        if (list.traits & COMMAND_WRITES) {
            write_demand_add(&list.demand, command, arguments, count);
            status = admit_and_run(calls, &list);
        } else {
            status = run_list(calls, &list);
        }
    }
    command_list_end(&list, calls->keyspace);
    return status;
}

static int select_database(struct script_calls *calls, struct bytes index)
{
    unsigned database;
    const char *error = databases_parse_choice(calls->keyspace->store, index, &database);
    if (error)
        return reply_error(&calls->reply, "%s", error);
    calls->database = database;
    return reply_ok(&calls->reply);
}

/* Of the commands that recv answers, a script has those that need no connection. */
static int answer(struct script_calls *calls, const struct command *command, struct bytes arguments,
                  uint32_t count)
{
    struct buffer *reply = &calls->reply;
    bool is_ping = strcmp(command->name, "ping") == 0;
    if (is_ping && count != 2)
        return count == 1 ? reply_status(reply, "PONG") : reply_wrong_arity(reply, command->name);
    if (is_ping || strcmp(command->name, "echo") == 0)
        return reply_bulk(reply, resp_arguments_take(&arguments));
    if (strcmp(command->name, "select") == 0)
        return select_database(calls, resp_arguments_take(&arguments));
    if (strcmp(command->name, "time") == 0)
        return command_tell_time(calls->keyspace->time, reply);
    return reply_error(reply, NOT_ALLOWED);
}

/* The parser has not seen these. */
static bool has_long_argument(struct bytes arguments)
{
    while (unlikely(arguments.length > BATON_VALUE_BYTES_MAX))
        if (resp_arguments_take(&arguments).length > BATON_VALUE_BYTES_MAX)
            return true;
    return false;
}

OFF_PATH static void show_to_monitors(struct script_calls *calls, const struct command *command)
{
    struct keyspace *keyspace = calls->keyspace;
    monitor_line_add(&keyspace->events, keyspace->reply_memory, &keyspace->store->hasher,
                     &(struct monitored){keyspace->time->unix_us(keyspace->time), calls->database, "lua",
                                         buffer_bytes(&calls->arguments),
                                         command->traits & COMMAND_HAS_SECRETS});
}

static int check_and_run(struct script_calls *calls, const struct command *command, struct bytes arguments,
                         uint32_t count)
{
    struct buffer *reply = &calls->reply;
    if (!command)
        return reply_error(reply, "ERR Unknown Redis command called from script");
    if (!command_takes(command, count))
        return reply_error(reply, "ERR Wrong number of args calling Redis command from script");
    if (command->traits & (COMMAND_IS_SCRIPT | COMMAND_ADDS_A_SCRIPT | COMMAND_NEEDS_SCRIPTS))
        return reply_error(reply, NOT_ALLOWED);
    if (has_long_argument(arguments))
        return BATON_TOO_LARGE;
    const struct user *user = calls->keyspace->user;
    enum user_verdict verdict =
        likely(user->may_do_all) ? USER_MAY : user_judge(user, command, arguments, count);
    if (unlikely(verdict != USER_MAY))
        return user_write_refusal(user, command, verdict, "ERR ACL failure in script:", reply);
    if (unlikely(calls->keyspace->is_monitored) && monitor_line_shows(command))
        show_to_monitors(calls, command);
    if (!command->run)
        return answer(calls, command, arguments, count);
    if ((command->traits & (COMMAND_WRITES | COMMAND_PUBLISHES)) && calls->is_read_only)
        return reply_error(reply, "ERR Write commands are not allowed from read-only scripts.");
    return run_on_data(calls, command, arguments, count);
}

/* An error that the script passes on is counted by its name then. */
static void count_call(const struct script_calls *calls, const struct command *command)
{
    if (unlikely(!command))
        return;
    struct command_tally *tally = tally_of_command(calls->keyspace->tally, command);
    counter_add(&tally->calls, 1);
    counter_add(&tally->failed, reply_is_error(&calls->reply, 0));
}

enum script_verdict script_calls_judge(const struct script_calls *calls, uint32_t count)
{
    struct bytes arguments = buffer_bytes(&calls->arguments), name = resp_arguments_take(&arguments);
    const struct command *command = command_index_resolve(name, arguments);
    if (!command || !command_takes(command, count))
        return command ? SCRIPT_CALL_HAS_WRONG_ARITY : SCRIPT_CALL_IS_UNKNOWN;
    return user_judge(calls->keyspace->user, command, arguments, count) == USER_MAY ? SCRIPT_CALL_IS_ALLOWED
                                                                                    : SCRIPT_CALL_IS_DENIED;
}

HOT_LOOP enum script_stop script_calls_run(struct script_calls *calls, uint32_t count)
{
    struct bytes arguments = buffer_bytes(&calls->arguments), name = resp_arguments_take(&arguments);
    const struct command *command = command_index_resolve(name, arguments);
    if (command && (command->traits & COMMAND_WRITES) && !calls->is_read_only &&
        !guard_allow_write(calls->guard))
        return STOP_BY_KILL;
    buffer_clear(&calls->reply);
    int status = check_and_run(calls, command, arguments, count);
    if (unlikely(status != BATON_OK)) {
        buffer_clear(&calls->reply);
        reply_refusal(&calls->reply, status);
    }
    if (likely(!calls->reply.failed)) {
        count_call(calls, command);
        return STOP_NONE;
    }
    return calls->reply.length > calls->reply_bytes_max ? STOP_FOR_MEMORY : STOP_FOR_SYSTEM_MEMORY;
}

void script_calls_trim(struct script_calls *calls, size_t bytes_max)
{
    struct buffer *buffers[] = {&calls->declared_keys, &calls->arguments, &calls->keys, &calls->reply};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (unlikely(buffers[i]->capacity > bytes_max))
            buffer_free(buffers[i]);
}
