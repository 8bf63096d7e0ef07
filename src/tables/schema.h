/* The definition of a table. It never changes: adding or dropping an index makes a new one. free() releases
 * it. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/failure.h"

#include <baton/wire_row.h>

struct schema {
    struct baton_wire_table table;
    struct baton_wire_column columns[BATON_COLUMNS_MAX];
    struct baton_wire_index indexes[BATON_INDEXES_MAX];
};

/* These return an enum baton_status. After BATON_OK they have set `*made`; else `failure` has the cause. */

/* Reads the schema at the start of `*input`, and steps over it. With `next_id`, the table and its indexes get
 * new ids from that counter; with NULL, they keep those that they have. */
int schema_parse(struct bytes *input, uint32_t *next_id, struct schema **made, struct failure *failure);
/* `index` is a struct baton_wire_index. It becomes the last one. */
int schema_with_index(const struct schema *schema, struct bytes index, uint32_t *next_id,
                      struct schema **made, struct failure *failure);

struct schema *schema_without_index(const struct schema *schema, const struct baton_wire_index *index);

void schema_write(const struct schema *schema, struct buffer *out);

/* Names match in any letter case. */
bool schema_name_is(const char *name, struct bytes other);
/* Both give NULL if there is none. */
const struct baton_wire_index *schema_index_named(const struct schema *schema, struct bytes name);
const struct baton_wire_index *schema_index_with_id(const struct schema *schema, uint32_t id);
