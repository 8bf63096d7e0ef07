/* Any condition is refused with a reason, or gives a filter that the node accepts. */
#include <stdlib.h>

#include "base/memory.h"
#include "client/program.h"
#include "client/table.h"
#include "tables/program.h"

#include <baton/query.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each type has a column of its name, and two more columns are named like keywords. */
static baton_table *open_table(void)
{
    baton_table *table = baton_table_new("all_types", 0);
    baton_table_add_column(table, "not", BATON_TYPE_UINT64, 0, BATON_COLUMN_KEY);
    baton_table_add_column(table, "and", BATON_TYPE_BOOL, 0, 0);
    for (enum baton_type type = BATON_TYPE_INT8; baton_type_name((int)type); type++) {
        uint32_t size = type == BATON_TYPE_DECIMAL ? BATON_DECIMAL_SIZE(9, 2) : type == BATON_TYPE_BINARY;
        baton_table_add_column(table, baton_type_name((int)type), type, size, BATON_COLUMN_NULLABLE);
    }

    table->header.id = BATON_TABLE_KV + 1;
    size_t length = baton_wire_table_length(&table->header);
    uint8_t *as_from_a_node = memory_need(length);
    baton_table_write(table, as_from_a_node);
    require(table->status == BATON_OK && baton_table_parse(table, &(struct bytes){as_from_a_node, length}));
    free(as_from_a_node);
    return table;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static baton_table *table;
    if (!table)
        table = open_table();

    char *condition = strndup((const char *)data, size);
    baton_program *filter = baton_program_new();
    int status = baton_program_where(filter, table, condition);
    if (status == BATON_OK) {
        require(baton_program_finish(filter) == BATON_OK);
        require(program_verify(&(struct program){0}, baton_queue_bytes(&filter->code), &table->layout,
                               PROGRAM_AS_FILTER) == BATON_OK);
    } else {
        require(status == BATON_BAD_EXPRESSION && filter->error[0]);
    }
    baton_program_free(filter);
    free(condition);
    return 0;
}
