/* A connection and a table on it, and that table's columns as a command line names them. Functions that
 * return int return an exit status; they and those that return bool have reported any error. The main thread
 * only. */
#pragma once

#include "common/target.h"
#include "table/row_printer.h"

struct opened_table {
    baton_connection *connection;
    baton_table *table;
};

/* Close it even if this fails. */
int opened_table_open(struct opened_table *opened, const struct target *target, const char *name);
void opened_table_close(struct opened_table *opened);

/* These say that there is none of that name, and what to do. */
int opened_table_report_missing(const char *name);
int opened_table_report_missing_index(const baton_table *table, const char *name);

struct column_list {
    size_t count;
    uint16_t numbers[BATON_COLUMNS_MAX];
};

bool column_find(const baton_table *table, const char *name, uint16_t *number);
/* From names with commas between them; all columns for NULL. */
bool column_list_parse(struct column_list *list, const baton_table *table, const char *names);
/* The columns of an index of that kind. Returns its number, or -1. */
int column_list_of_index(struct column_list *list, const baton_table *table, const char *name,
                         bool is_unique);
/* Adds the columns whose flags, under `mask`, are `flags`. */
void column_list_add_flagged(struct column_list *list, const baton_table *table, unsigned mask,
                             unsigned flags);
/* Values with commas between them, for the first `*count` columns of the list. They point into `text`. */
bool column_list_parse_values(const struct column_list *list, const baton_table *table, char *text,
                              baton_value *values, size_t *count);
void column_list_aim_printer(const struct column_list *list, const baton_table *table,
                             struct row_printer *printer);
