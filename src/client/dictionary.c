/* The blocking calls that create, open, list, change and drop tables and indexes. */
#include "client/connection.h"
#include "client/request.h"
#include "client/table.h"

#include <stdlib.h>

static struct bytes last_reply(const baton_connection *connection)
{
    const baton_result *result = baton_last_result(connection);
    return bytes_of(result->data, result->length);
}

/* For a call that ended with `status`, and whose reply is one schema. */
static int take_schema(baton_connection *connection, int status, baton_table *table)
{
    if (status != BATON_OK)
        return status;
    struct bytes reply = last_reply(connection);
    return baton_table_parse(table, &reply) ? BATON_OK : baton_refuse_call(connection, BATON_BAD_REPLY);
}

int baton_table_create(baton_connection *connection, baton_table *table)
{
    if (!baton_may_block(connection))
        return BATON_BAD_CALL;
    if (!table || table->status != BATON_OK)
        return baton_refuse_call(connection, table ? table->status : BATON_CLIENT_OUT_OF_MEMORY);
    struct baton_request request = {.opcode = BATON_WIRE_TABLE_CREATE,
                                    .value.length = baton_wire_table_length(&table->header)};
    uint8_t *out = NULL;
    int status = baton_request_issue_in_place(connection, &request, NULL, NULL, &out);
    if (status == BATON_OK)
        baton_table_write(table, out);
    return take_schema(connection, baton_await(connection, status), table);
}

static int list(baton_connection *connection, const char *name)
{
    return baton_request_call(connection,
                              &(struct baton_request){.opcode = BATON_WIRE_TABLE_LIST,
                                                      .key = bytes_of_string(name),
                                                      .value = bytes_of_string(BATON_WIRE_KNOWS_EXTRAS)});
}

int baton_table_open(baton_connection *connection, const char *name, baton_table **table)
{
    *table = NULL;
    if (!*name)
        return baton_refuse_call(connection, BATON_NO_SUCH_TABLE);
    baton_table *opened = baton_table_new("", 0);
    if (!opened)
        return baton_refuse_call(connection, BATON_CLIENT_OUT_OF_MEMORY);
    int status = take_schema(connection, list(connection, name), opened);
    if (status == BATON_OK)
        *table = opened;
    else
        baton_table_free(opened);
    return status;
}

int baton_table_drop(baton_connection *connection, const char *name)
{
    return baton_request_call(
        connection, &(struct baton_request){.opcode = BATON_WIRE_TABLE_DROP, .key = bytes_of_string(name)});
}

static int parse_tables(struct bytes reply, baton_table **tables)
{
    for (size_t i = 0; reply.length; i++) {
        if (i == BATON_TABLES_MAX)
            return BATON_BAD_REPLY;
        tables[i] = baton_table_new("", 0);
        if (!tables[i])
            return BATON_CLIENT_OUT_OF_MEMORY;
        if (!baton_table_parse(tables[i], &reply))
            return BATON_BAD_REPLY;
    }
    return BATON_OK;
}

int baton_table_list(baton_connection *connection, baton_table ***tables)
{
    *tables = NULL;
    int status = list(connection, "");
    if (status != BATON_OK)
        return status;
    baton_table **all = calloc(BATON_TABLES_MAX + 1, sizeof(*all));
    status = all ? parse_tables(last_reply(connection), all) : BATON_CLIENT_OUT_OF_MEMORY;
    if (status != BATON_OK) {
        baton_table_list_free(all);
        return baton_refuse_call(connection, status);
    }
    *tables = all;
    return BATON_OK;
}

void baton_table_list_free(baton_table **tables)
{
    for (size_t i = 0; tables && tables[i]; i++)
        baton_table_free(tables[i]);
    free(tables);
}

/* `defined` is the status of putting the request together. */
static int change(baton_connection *connection, baton_table *table, int defined, struct baton_request request)
{
    if (defined != BATON_OK || !baton_table_is_open(table))
        return baton_refuse_call(connection, baton_table_is_open(table) ? defined : BATON_BAD_CALL);
    request.table = table->header.id;
    return take_schema(connection, baton_request_call(connection, &request), table);
}

static int change_by_name(baton_connection *connection, baton_table *table, uint8_t opcode, const char *name)
{
    return change(connection, table, BATON_OK,
                  (struct baton_request){.opcode = opcode,
                                         .key = bytes_of_string(name),
                                         .value = bytes_of_string(BATON_WIRE_KNOWS_EXTRAS)});
}

static int create_index(baton_connection *connection, baton_table *table, const char *name,
                        const uint16_t *columns, size_t count, uint16_t flags)
{
    struct baton_wire_index index;
    int defined = baton_index_define(&index, name, columns, count, flags);
    return change(connection, table, defined,
                  (struct baton_request){.opcode = BATON_WIRE_INDEX_CREATE,
                                         .key = bytes_of_string(BATON_WIRE_KNOWS_EXTRAS),
                                         .value = bytes_of(&index, sizeof(index))});
}

int baton_index_create(baton_connection *connection, baton_table *table, const char *name,
                       const uint16_t *columns, size_t count)
{
    return create_index(connection, table, name, columns, count, 0);
}

int baton_unique_index_create(baton_connection *connection, baton_table *table, const char *name,
                              const uint16_t *columns, size_t count)
{
    return create_index(connection, table, name, columns, count, BATON_INDEX_UNIQUE);
}

int baton_index_drop(baton_connection *connection, baton_table *table, const char *name)
{
    return change_by_name(connection, table, BATON_WIRE_INDEX_DROP, name);
}

int baton_column_add(baton_connection *connection, baton_table *table, const char *name, enum baton_type type,
                     uint32_t size, unsigned flags, baton_value default_value)
{
    struct {
        struct baton_wire_column column;
        uint8_t default_value[BATON_DEFAULTS_BYTES_MAX];
    } added;
    size_t length = baton_wire_value_length(default_value);
    int defined = length <= sizeof added.default_value
                      ? baton_column_define(&added.column, name, type, size, flags)
                      : BATON_BAD_SCHEMA;
    if (defined == BATON_OK)
        baton_wire_value_write(added.default_value, default_value);
    return change(connection, table, defined,
                  (struct baton_request){.opcode = BATON_WIRE_COLUMN_ADD,
                                         .value = bytes_of(&added, sizeof added.column + length)});
}

int baton_column_drop(baton_connection *connection, baton_table *table, const char *name)
{
    return change_by_name(connection, table, BATON_WIRE_COLUMN_DROP, name);
}

int baton_table_rename(baton_connection *connection, baton_table *table, const char *name)
{
    return change_by_name(connection, table, BATON_WIRE_TABLE_RENAME, name);
}
