/* `baton table` */
#include "base/text.h"
#include "common/print.h"
#include "subcommands.h"
#include "table/schema_text.h"

#include <stdlib.h>
#include <strings.h>

static const char DESCRIPTION[] =
    "Creates, lists, changes and drops tables and their indexes, while the node serves.\n"
    "\n"
    "Actions:\n"
    "  create TABLE COLUMN...            make a table; takes --index, --unique, --ttl and --temporary\n"
    "  list [TABLE]                      print definitions\n"
    "  drop TABLE                        delete a table and its rows\n"
    "  rename TABLE NAME                 give a table another name\n"
    "  add-column TABLE COLUMN           add a column, which needs :null or a default\n"
    "  drop-column TABLE NAME            delete a column\n"
    "  create-index TABLE NAME=COLUMNS   add an index, ordered or --unique, and wait until it is built\n"
    "  drop-index TABLE NAME             delete an index\n"
    "\n"
    "A COLUMN is NAME:TYPE, and then any of\n"
    "  :key            it is part of the primary key\n"
    "  :partition      the same, and rows that agree in these columns are kept together\n"
    "  :null           it may be NULL\n"
    "  :SIZE           for text and bytes, the greatest length in bytes; for binary, the exact length\n"
    "  :default=VALUE  the value for rows that are given none; this must come last\n"
    "Types: int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 decimal(10,2) bool\n"
    "       timestamp date text bytes binary, and SQL's names, such as int, bigint and varchar(20)\n"
    "\n"
    "get, put, del and scan take values such as -12, 2.5e3, true, 2026-01-31T08:30:00Z, 0x00ff (bytes)\n"
    "and NULL. Text stands as it is, or in double quotes if it has a comma or is the word NULL.\n";

static const char EXAMPLES[] =
    "baton table create users id:uint64:key name:text age:int32:null --index by_age=age\n"
    "baton table create events user:uint64:partition at:timestamp:key kind:text:16\n"
    "baton table create-index events by_time=at\n"
    "baton table create logins id:uint64:key token:text seen:timestamp --unique by_token=token --ttl "
    "seen:3600\n"
    "baton table add-column logins is_admin:bool:default=false\n"
    "baton table list --json\n";

struct table_call {
    struct target target;
    struct words indexes, unique_indexes;
    const char *ttl;
    bool is_temporary, is_unique;
    const char *table; /* or NULL */
    struct words rest;
};

static int report(const struct table_call *call, const struct opened_table *opened, int status)
{
    if (status == BATON_OK && call->target.json)
        print_json(schema_text_to_json(opened->table));
    return target_report(opened->connection, status);
}

typedef int index_adder(baton_table *table, const char *name, const uint16_t *columns, size_t count);

static bool add_indexes(baton_table *table, struct words indexes, index_adder *add)
{
    for (size_t i = 0; i < indexes.count; i++) {
        struct column_list columns;
        if (!schema_text_parse_index(table, indexes.items[i], &columns))
            return false;
        add(table, indexes.items[i], columns.numbers, columns.count);
    }
    return true;
}

static bool define(const struct table_call *call, baton_table *table)
{
    for (size_t i = 0; i < call->rest.count; i++)
        if (!schema_text_add_column(table, call->rest.items[i]))
            return false;
    char *ttl = call->ttl ? text_format("%s", call->ttl) : NULL;
    bool is_valid = !ttl || schema_text_set_ttl(table, ttl);
    free(ttl);
    return is_valid && add_indexes(table, call->indexes, baton_table_add_index) &&
           add_indexes(table, call->unique_indexes, baton_table_add_unique_index);
}

static int create(const struct table_call *call)
{
    struct opened_table opened = {
        .table = baton_table_new(call->table, call->is_temporary ? BATON_TABLE_TEMPORARY : 0)};
    if (!opened.table)
        return cli_fail(EXIT_FAILED, "out of memory");
    int exit_status = schema_text_check_name(call->table) && define(call, opened.table)
                          ? target_connect_for_tables(&call->target, &opened.connection)
                          : EXIT_WRONG_CALL;
    if (exit_status == EXIT_OK)
        exit_status = report(call, &opened, baton_table_create(opened.connection, opened.table));
    opened_table_close(&opened);
    return exit_status;
}

static void print_tables(const struct table_call *call, baton_table *const *tables)
{
    json_t *list = json_array();
    for (size_t i = 0; tables[i]; i++) {
        if (call->target.json) {
            json_array_append_new(list, schema_text_to_json(tables[i]));
        } else {
            fputs(i ? "\n" : "", stdout);
            schema_text_print(tables[i]);
        }
    }
    if (call->target.json)
        print_json(json_pack("{sO}", "tables", list));
    else if (!tables[0])
        cli_notice("the node has no tables but kv, which holds the plain keys; see `baton table --help`");
    json_decref(list);
}

static int list_all(const struct table_call *call)
{
    baton_connection *connection = NULL;
    baton_table **tables = NULL;
    int exit_status = target_connect_for_tables(&call->target, &connection);
    if (exit_status == EXIT_OK)
        exit_status = target_report(connection, baton_table_list(connection, &tables));
    if (tables)
        print_tables(call, tables);
    baton_table_list_free(tables);
    baton_close(connection);
    return exit_status;
}

static int list(const struct table_call *call, const struct opened_table *opened)
{
    print_tables(call, (baton_table *[]){opened->table, NULL});
    return EXIT_OK;
}

static int drop(const struct table_call *call, const struct opened_table *opened)
{
    return report(call, opened, baton_table_drop(opened->connection, call->table));
}

static int create_index(const struct table_call *call, const struct opened_table *opened)
{
    struct column_list columns;
    char *name = call->rest.items[0];
    if (!schema_text_parse_index(opened->table, name, &columns))
        return EXIT_WRONG_CALL;
    baton_set_timeout(opened->connection, BATON_FOREVER);
    return report(call, opened,
                  (call->is_unique ? baton_unique_index_create : baton_index_create)(
                      opened->connection, opened->table, name, columns.numbers, columns.count));
}

static int drop_index(const struct table_call *call, const struct opened_table *opened)
{
    const char *name = call->rest.items[0];
    int status = baton_index_drop(opened->connection, opened->table, name);
    return status == BATON_NO_SUCH_INDEX ? opened_table_report_missing_index(opened->table, name)
                                         : report(call, opened, status);
}

static int add_column(const struct table_call *call, const struct opened_table *opened)
{
    baton_column column;
    if (!schema_text_parse_column(call->rest.items[0], &column))
        return EXIT_WRONG_CALL;
    return report(call, opened,
                  baton_column_add(opened->connection, opened->table, column.name, column.type, column.size,
                                   column.flags, column.default_value));
}

static int drop_column(const struct table_call *call, const struct opened_table *opened)
{
    if (!column_find(opened->table, call->rest.items[0], &(uint16_t){0}))
        return EXIT_WRONG_CALL;
    return report(call, opened, baton_column_drop(opened->connection, opened->table, call->rest.items[0]));
}

static int rename_table(const struct table_call *call, const struct opened_table *opened)
{
    return report(call, opened, baton_table_rename(opened->connection, opened->table, call->rest.items[0]));
}

static const struct action {
    const char *name, *synopsis;
    size_t arguments_min, arguments_max;
    int (*on_table)(const struct table_call *call, const struct opened_table *opened); /* that exists */
} ACTIONS[] = {{"create", "create TABLE COLUMN...", 2, SIZE_MAX, NULL},
               {"list", "list [TABLE]", 0, 1, list},
               {"drop", "drop TABLE", 1, 1, drop},
               {"rename", "rename TABLE NAME", 2, 2, rename_table},
               {"add-column", "add-column TABLE COLUMN", 2, 2, add_column},
               {"drop-column", "drop-column TABLE NAME", 2, 2, drop_column},
               {"create-index", "create-index TABLE NAME=COLUMNS", 2, 2, create_index},
               {"drop-index", "drop-index TABLE NAME", 2, 2, drop_index}};

static const struct action *choose_action(const char *word)
{
    const char *names[COUNT_OF(ACTIONS)];
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++)
        names[i] = ACTIONS[i].name;
    return &ACTIONS[cli_choose("action", word, names, COUNT_OF(names))];
}

static int run(const struct action *action, const struct table_call *call)
{
    if (action->on_table && (call->indexes.count || call->is_temporary || call->ttl))
        return cli_fail(EXIT_WRONG_CALL, "--ttl, --index and --temporary go only with `baton table create`");
    if (action->on_table && call->unique_indexes.count)
        return cli_fail(EXIT_WRONG_CALL, "--unique goes only with `baton table create` and `create-index`");
    if (!call->table)
        return list_all(call);
    if (!action->on_table)
        return create(call);
    struct opened_table opened;
    int exit_status = opened_table_open(&opened, &call->target, call->table);
    if (exit_status == EXIT_OK)
        exit_status = action->on_table(call, &opened);
    opened_table_close(&opened);
    return exit_status;
}

/* --unique takes a value with `create`, and none with `create-index`. No name of a table has a dash. */
static bool creates_index(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcasecmp(argv[i], "create-index") == 0)
            return true;
    return false;
}

int table_main(int argc, char **argv)
{
    struct table_call call = {.target = TARGET_DEFAULT};
    const struct flag unique_for_table = {
        "unique", "NAME=COLUMNS", "create: a unique index; may repeat. With create-index it takes no value",
        .list = &call.unique_indexes};
    const struct flag unique_for_index = {"unique", NULL, "no two rows may have the same values",
                                          .given = &call.is_unique};
    const struct flag flags[] = {
        {"index", "NAME=COLUMNS", "create: an ordered index; may repeat", .list = &call.indexes},
        creates_index(argc, argv) ? unique_for_index : unique_for_table,
        {"ttl", "COLUMN:SECONDS", "create: a row expires that long after the time in this column",
         .text = &call.ttl},
        {"temporary", NULL, "create: its rows are not written to disk", .given = &call.is_temporary},
        TARGET_FLAGS(&call.target),
        {0}};
    struct usage usage = {"table", "ACTION [TABLE] ...", DESCRIPTION, EXAMPLES, flags, 1, SIZE_MAX};
    struct words arguments = cli_parse(&usage, argc, argv);
    const struct action *action = choose_action(arguments.items[0]);
    arguments = (struct words){arguments.items + 1, arguments.count - 1};
    usage.synopsis = action->synopsis;
    cli_expect_arguments(&usage, arguments, action->arguments_min, action->arguments_max);
    if (arguments.count > 0) {
        call.table = arguments.items[0];
        call.rest = (struct words){arguments.items + 1, arguments.count - 1};
    }
    int exit_status = run(action, &call);
    free(call.indexes.items);
    free(call.unique_indexes.items);
    return exit_status;
}
