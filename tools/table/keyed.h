/* `baton get`, `put` and `del` with --table. Each word is COLUMN=VALUE, or else values with commas between
 * them, for the next columns: those of the primary key, and then the others. They return an exit status. The
 * main thread only. */
#pragma once

#include "common/target.h"

struct keyed_options {
    const char *table;   /* NULL for kv */
    const char *columns; /* get */
    const char *index;   /* get */
    struct words where;  /* del */
    bool csv;            /* get */
    bool update;         /* put */
};

/* clang-format off */
#define KEYED_TABLE_FLAG(options) {"table", "TABLE", "a row of this table, in place of a plain key", .text = &(options)->table}
/* clang-format on */

#define KEYED_HELP                                                                                     \
    "With --table, give values in the order of the columns, the primary key first, as words or with\n" \
    "commas between them; or as COLUMN=VALUE. `baton table --help` says how to write them.\n"

/* Whether the call is on a table other than kv. It exits if it is not, but has flags that need one. */
bool keyed_is_meant(const struct keyed_options *options);

int keyed_get(const struct target *target, const struct keyed_options *options, struct words words);
int keyed_put(const struct target *target, const struct keyed_options *options, struct words words);
int keyed_del(const struct target *target, const struct keyed_options *options, struct words words);
