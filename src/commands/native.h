/* The native protocol's operations on one key, as commands. Any thread. */
#pragma once

#include "commands/command.h"

/* X(name, function, traits) */
#define NATIVE_OPERATIONS(X)                                                   \
    X(REFUSE, native_kv_refuse, 0)                                             \
    X(READ, native_kv_read, COMMAND_IS_SHAREABLE)                              \
    X(INSERT, native_kv_insert, COMMAND_WRITES)                                \
    X(UPDATE, native_kv_update, COMMAND_WRITES)                                \
    X(WRITE, native_kv_write, COMMAND_WRITES)                                  \
    X(DELETE, native_kv_delete, COMMAND_WRITES | COMMAND_FREES)                \
    X(TABLE_READ, native_table_read, COMMAND_IS_SHAREABLE)                     \
    X(TABLE_READ_COLUMNS, native_table_read_columns, COMMAND_IS_SHAREABLE)     \
    X(TABLE_INSERT, native_table_insert, COMMAND_WRITES)                       \
    X(TABLE_UPDATE, native_table_update, COMMAND_WRITES)                       \
    X(TABLE_WRITE, native_table_write, COMMAND_WRITES)                         \
    X(TABLE_DELETE, native_table_delete, COMMAND_WRITES | COMMAND_FREES)       \
    X(TABLE_DELETE_IF, native_table_delete_if, COMMAND_WRITES | COMMAND_FREES) \
    X(TABLE_UPDATE_COLUMNS, native_table_update_columns, COMMAND_WRITES)       \
    X(TABLE_PROGRAM, native_table_run_program, COMMAND_WRITES)                 \
    X(TABLE_READ_UNIQUE, native_entries_find, 0)                               \
    X(ENTRY_READ_ROW, native_entries_read_row, 0)                              \
    X(ENTRY_ADD, native_entries_add, COMMAND_WRITES)                           \
    X(ENTRY_REMOVE, native_entries_remove, COMMAND_WRITES)                     \
    X(LOCK_ONLY, native_entries_do_nothing, COMMAND_WRITES)

/* A write on its own returns this, with nothing changed, if it would change the entries of a unique index. */
enum { NATIVE_NEEDS_TRANSACTION = -5 };

enum operation {
#define OPERATION_ENUMERATOR(name, function, traits) OP_##name,
    NATIVE_OPERATIONS(OPERATION_ENUMERATOR)
#undef OPERATION_ENUMERATOR
        OPERATION_COUNT
};

/* The native protocol's requests that no Redis command stands for. They have rows only for users' rights. */
enum native_admin_command { ADMIN_RESHAPE, ADMIN_BACKUP, ADMIN_SCHEMA, ADMIN_FAILOVER, ADMIN_COMMAND_COUNT };
extern const struct command NATIVE_ADMIN_COMMANDS[ADMIN_COMMAND_COUNT + 1];

/* It ends with an empty name. */
extern const struct command OPERATIONS[OPERATION_COUNT + 1];
