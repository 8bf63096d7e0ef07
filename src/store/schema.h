/* The definition of a table. It never changes: adding or dropping an index makes a new one. So any thread may
 * read a schema that it holds a reference to. */
#pragma once

#include "base/buffer.h"
#include "base/failure.h"

#include <baton/wire_row.h>
#include <stdatomic.h>

struct schema {
    struct baton_wire_layout layout;
    struct baton_wire_table table;
    struct baton_wire_column columns[BATON_COLUMNS_MAX];
    struct baton_wire_index indexes[BATON_INDEXES_MAX];
    atomic_size_t references;
};

/* These return an enum baton_status. After BATON_OK, `*made` has one reference; else `failure` has the cause.
 */

/* Reads the schema at the start of `*input`, and steps over it. With `next_id`, the table and its indexes get
 * new ids from that counter; with NULL, they keep those that they have. */
int schema_parse(struct bytes *input, uint32_t *next_id, struct schema **made, struct failure *failure);
/* `index` is a struct baton_wire_index. It becomes the last one. */
int schema_with_index(const struct schema *schema, struct bytes index, uint32_t *next_id,
                      struct schema **made, struct failure *failure);

/* NULL if memory is refused. */
struct schema *schema_without_index(const struct schema *schema, const struct baton_wire_index *index);

struct schema *schema_retain(struct schema *schema);
/* Takes NULL. */
void schema_release(struct schema *schema);

void schema_write(const struct schema *schema, struct buffer *out);

/* Names match in any letter case. */
bool schema_name_is(const char *name, struct bytes other);
/* Both give NULL if there is none. */
const struct baton_wire_index *schema_index_named(const struct schema *schema, struct bytes name);
const struct baton_wire_index *schema_index_with_id(const struct schema *schema, uint32_t id);
