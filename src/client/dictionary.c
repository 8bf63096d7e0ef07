/* The blocking calls that create, open, list and drop tables and indexes. */
#include "client/connection.h"
#include "client/request.h"
#include "client/table.h"

#include <stdlib.h>

/* Sets the connection's last error, which a plain return would not. */
static int fail(baton_connection *connection, int status)
{
    return baton_await(connection, status);
}

static int call(baton_connection *connection, const struct baton_request *request)
{
    if (!baton_may_block(connection))
        return BATON_BAD_CALL;
    return baton_await(connection, baton_request_issue(connection, request, NULL, NULL));
}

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
    return baton_table_parse(table, &reply) ? BATON_OK : fail(connection, BATON_BAD_REPLY);
}

int baton_table_create(baton_connection *connection, baton_table *table)
{
    if (!baton_may_block(connection))
        return BATON_BAD_CALL;
    if (!table || table->status != BATON_OK)
        return fail(connection, table ? table->status : BATON_CLIENT_OUT_OF_MEMORY);
    const struct baton_wire_table *header = &table->header;
    struct baton_request request = {.opcode = BATON_WIRE_TABLE_CREATE,
                                    .value.length = baton_wire_table_length(header)};
    uint8_t *out = NULL;
    int status = baton_request_issue_in_place(connection, &request, NULL, NULL, &out);
    if (status == BATON_OK) {
        out = bytes_copy(out, bytes_of(header, sizeof(*header)));
        out = bytes_copy(out, bytes_of(table->columns, header->column_count * sizeof(*table->columns)));
        bytes_copy(out, bytes_of(table->indexes, header->index_count * sizeof(*table->indexes)));
    }
    return take_schema(connection, baton_await(connection, status), table);
}

int baton_table_open(baton_connection *connection, const char *name, baton_table **table)
{
    *table = NULL;
    if (!*name)
        return fail(connection, BATON_NO_SUCH_TABLE);
    baton_table *opened = baton_table_new("", 0);
    if (!opened)
        return fail(connection, BATON_CLIENT_OUT_OF_MEMORY);
    struct baton_request request = {.opcode = BATON_WIRE_TABLE_LIST, .key = bytes_of_string(name)};
    int status = take_schema(connection, call(connection, &request), opened);
    if (status == BATON_OK)
        *table = opened;
    else
        baton_table_free(opened);
    return status;
}

int baton_table_drop(baton_connection *connection, const char *name)
{
    return call(connection,
                &(struct baton_request){.opcode = BATON_WIRE_TABLE_DROP, .key = bytes_of_string(name)});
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
    int status = call(connection, &(struct baton_request){.opcode = BATON_WIRE_TABLE_LIST});
    if (status != BATON_OK)
        return status;
    baton_table **list = calloc(BATON_TABLES_MAX + 1, sizeof(*list));
    status = list ? parse_tables(last_reply(connection), list) : BATON_CLIENT_OUT_OF_MEMORY;
    if (status != BATON_OK) {
        baton_table_list_free(list);
        return fail(connection, status);
    }
    *tables = list;
    return BATON_OK;
}

void baton_table_list_free(baton_table **tables)
{
    for (size_t i = 0; tables && tables[i]; i++)
        baton_table_free(tables[i]);
    free(tables);
}

int baton_index_create(baton_connection *connection, baton_table *table, const char *name,
                       const uint16_t *columns, size_t count)
{
    struct baton_wire_index index;
    int status =
        baton_table_is_open(table) ? baton_index_define(&index, name, columns, count) : BATON_BAD_CALL;
    if (status != BATON_OK)
        return fail(connection, status);
    struct baton_request request = {.opcode = BATON_WIRE_INDEX_CREATE,
                                    .table = table->header.id,
                                    .value = bytes_of(&index, sizeof(index))};
    return take_schema(connection, call(connection, &request), table);
}

int baton_index_drop(baton_connection *connection, baton_table *table, const char *name)
{
    if (!baton_table_is_open(table))
        return fail(connection, BATON_BAD_CALL);
    struct baton_request request = {
        .opcode = BATON_WIRE_INDEX_DROP, .table = table->header.id, .key = bytes_of_string(name)};
    return take_schema(connection, call(connection, &request), table);
}
