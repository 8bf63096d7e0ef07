/* A table's definition as a command line gives it, and as `baton table list` shows it. The main thread only.
 */
#pragma once

#include "table/opened_table.h"

/* These four change `text`. If it is wrong, they say why and return false. */
/* NAME:TYPE, then any of :SIZE, :key, :partition and :null, and last :default=VALUE. */
bool schema_text_parse_column(char *text, baton_column *column);
bool schema_text_add_column(baton_table *table, char *text);
/* COLUMN:SECONDS. */
bool schema_text_set_ttl(baton_table *table, char *text);
/* NAME=COLUMN,COLUMN; the name then stands alone at the start of `text`. */
bool schema_text_parse_index(const baton_table *table, char *text, struct column_list *columns);

/* False, after saying so, if the library would refuse the name for its length. */
bool schema_text_check_name(const char *name);

void schema_text_print(const baton_table *table);
json_t *schema_text_to_json(const baton_table *table);
