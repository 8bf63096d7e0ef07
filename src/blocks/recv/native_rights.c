#include "blocks/recv/native_rights.h"

#include "commands/native.h"

static const struct need {
    const char *commands[2];
    const struct command *admin;
    unsigned rights; /* to its key or table */
} NEEDS[UINT8_MAX + 1] = {
    [BATON_WIRE_READ] = {{"get"}, .rights = RIGHT_TO_READ},
    [BATON_WIRE_READ_COLUMNS] = {{"get"}, .rights = RIGHT_TO_READ},
    [BATON_WIRE_READ_UNIQUE] = {{"get"}, .rights = RIGHT_TO_READ},
    [BATON_WIRE_INSERT] = {{"set"}, .rights = RIGHT_TO_WRITE},
    [BATON_WIRE_UPDATE] = {{"set"}, .rights = RIGHT_TO_WRITE},
    [BATON_WIRE_WRITE] = {{"set"}, .rights = RIGHT_TO_WRITE},
    [BATON_WIRE_UPDATE_COLUMNS] = {{"set"}, .rights = RIGHT_TO_WRITE},
    [BATON_WIRE_DELETE] = {{"del"}, .rights = RIGHT_TO_WRITE},
    [BATON_WIRE_DELETE_IF] = {{"get", "del"}, .rights = RIGHT_TO_BOTH},
    [BATON_WIRE_PROGRAM] = {{"get", "set"}, .rights = RIGHT_TO_BOTH},
    [BATON_WIRE_SCAN_OPEN] = {{"get", "scan"}, .rights = RIGHT_TO_READ},
    [BATON_WIRE_WATCH] = {.commands = {"get", "scan"}}, /* main checks the right to the table */
    [BATON_WIRE_STATS] = {.commands = {"info"}},
    [BATON_WIRE_CHECKPOINT] = {.commands = {"save"}},
    [BATON_WIRE_RESHAPE] = {.admin = &NATIVE_ADMIN_COMMANDS[ADMIN_RESHAPE]},
    [BATON_WIRE_BACKUP] = {.admin = &NATIVE_ADMIN_COMMANDS[ADMIN_BACKUP]},
    [BATON_WIRE_CLUSTER] = {.admin = &NATIVE_ADMIN_COMMANDS[ADMIN_FAILOVER]},
    [BATON_WIRE_TABLE_CREATE] = {.admin = &NATIVE_ADMIN_COMMANDS[ADMIN_SCHEMA]},
    [BATON_WIRE_TABLE_DROP] = {.admin = &NATIVE_ADMIN_COMMANDS[ADMIN_SCHEMA]},
    [BATON_WIRE_INDEX_CREATE] = {.admin = &NATIVE_ADMIN_COMMANDS[ADMIN_SCHEMA]},
    [BATON_WIRE_INDEX_DROP] = {.admin = &NATIVE_ADMIN_COMMANDS[ADMIN_SCHEMA]},
    [BATON_WIRE_COLUMN_ADD] = {.admin = &NATIVE_ADMIN_COMMANDS[ADMIN_SCHEMA]},
    [BATON_WIRE_COLUMN_DROP] = {.admin = &NATIVE_ADMIN_COMMANDS[ADMIN_SCHEMA]},
    [BATON_WIRE_TABLE_RENAME] = {.admin = &NATIVE_ADMIN_COMMANDS[ADMIN_SCHEMA]},
};

/* These only go on with what was allowed before, or tell of tables that the user may use. */
static bool needs_nothing(unsigned opcode)
{
    return opcode == BATON_WIRE_COMMIT || opcode == BATON_WIRE_ROLLBACK || opcode == BATON_WIRE_SCAN_NEXT ||
           opcode == BATON_WIRE_SCAN_CLOSE || opcode == BATON_WIRE_TABLE_LIST;
}

/* A request that has no row above is refused. */
static bool may_run(const struct user *user, const struct need *need)
{
    for (size_t i = 0; i < COUNT_OF(need->commands) && need->commands[i]; i++)
        if (!user_may_run(user, command_index_find(bytes_of_string(need->commands[i]))))
            return false;
    return need->admin ? user_may_run(user, need->admin) : need->commands[0] != NULL;
}

/* The connection remembers its last table, with a bit for each combination of rights that the user has to it.
 */
static int check_table(struct recv *recv, struct connection *connection, uint32_t table, unsigned rights)
{
    struct connection_reading *reading = &connection->reading;
    if (table != reading->checked_table || table == BATON_TABLE_KV) {
        struct table_name name;
        if (!table_names_find(&recv->pipeline->table_names, table, &name))
            return BATON_TABLE_CHANGED;
        reading->checked_table = table;
        reading->table_rights = 0;
        for (unsigned each = RIGHT_TO_READ; each <= RIGHT_TO_BOTH; each++)
            reading->table_rights |= (unsigned)user_may_use_table(connection->user, name.text, each) << each;
    }
    return reading->table_rights >> rights & 1 ? BATON_OK : BATON_NO_PERMISSION;
}

NOT_INLINED int native_rights_check(struct recv *recv, struct connection *connection,
                                    const struct native_frame *frame)
{
    const struct baton_wire_request *header = &frame->header;
    const struct need *need = &NEEDS[header->opcode];
    if (needs_nothing(header->opcode))
        return BATON_OK;
    if (!may_run(connection->user, need))
        return BATON_NO_PERMISSION;
    /* An exclusive lock holds up others as a write does, so it needs the right to write. */
    unsigned rights =
        need->rights | (need->rights && (header->flags & BATON_WIRE_LOCK_EXCLUSIVE) ? RIGHT_TO_WRITE : 0);
    if (!rights)
        return BATON_OK;
    if (header->table != BATON_TABLE_KV || header->opcode == BATON_WIRE_SCAN_OPEN)
        return check_table(recv, connection, header->table, rights);
    return user_may_use_key(connection->user, frame->key, rights) ? BATON_OK : BATON_NO_PERMISSION;
}
