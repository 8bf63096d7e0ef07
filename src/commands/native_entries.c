/* The steps of a lookup in a unique index, or of a change to one: see signals/index_job.h. A client can ask
 * only for the first. */
#include "commands/native_entries.h"

#include "commands/families.h"
#include "tables/table_fragment.h"
#include "tables/unique_entries.h"

static uint32_t id_at(const uint8_t *bytes)
{
    uint32_t id;
    memcpy(&id, bytes, sizeof id);
    return id;
}

static const struct unique_index *find_built(const struct table_format *format, uint32_t id)
{
    const struct unique_index *index = table_format_unique_index(format, id);
    return index && !(index->definition.flags & INDEX_IS_UNBUILT) ? index : NULL;
}

int native_entries_name_row(const struct access *entry, uint32_t table_id, uint32_t index_id,
                            struct key_name *row)
{
    const struct fragment *table = table_fragment_find(entry->cursor.partition, table_id);
    if (!table || !find_built(table_fragment_format(table), index_id))
        return BATON_TABLE_CHANGED;
    if (!entry->row)
        return BATON_NO_SUCH_ROW;
    struct bytes key = unique_entries_row_key(entry->row);
    if (unlikely(!baton_wire_key_is_exact(&table_fragment_format(table)->layout, key.data, key.length)))
        return BATON_NO_SUCH_ROW;
    *row = table_fragment_name(table, &entry->keyspace->store->hasher, key);
    return BATON_OK;
}

/* On an entry. The argument is the id of the table, and the reply the row's hash and key. */
int native_entries_find(struct access *access, const struct call *call, struct buffer *reply)
{
    struct key_name row;
    int status = native_entries_name_row(access, id_at(call->arguments.data), call->table, &row);
    if (status == BATON_OK) {
        buffer_append(reply, bytes_of(&row.hash, sizeof row.hash));
        buffer_append(reply, row.key);
    }
    return status;
}

/* On a row, which may have changed since its entry was read. The arguments are the entry's key, and then the
 * id of the index. */
int native_entries_read_row(struct access *access, const struct call *call, struct buffer *reply)
{
    const struct table_format *format = table_fragment_format(access->cursor.fragment);
    struct bytes key = bytes_of(call->arguments.data, call->arguments.length - sizeof(uint32_t));
    const struct unique_index *index =
        format->id == call->table ? find_built(format, id_at(key.data + key.length)) : NULL;
    if (!index)
        return BATON_TABLE_CHANGED;
    if (!access->row || !unique_entries_match(index, tuple_of_row(format, access->row), key))
        return BATON_NO_SUCH_ROW;
    tuple_append_row(tuple_of_row(format, access->row), access->key.length, reply);
    return BATON_OK;
}

/* The arguments of the next two are the row's deadline, and then the entry's value. */
static struct bytes value_in(const struct call *call)
{
    return bytes_of(call->arguments.data + sizeof(int64_t), call->arguments.length - sizeof(int64_t));
}

int native_entries_add(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access->cursor.fragment->table != call->table)
        return BATON_TABLE_CHANGED;
    if (access->row && !bytes_equal(row_value(access->row), value_in(call))) {
        buffer_clear(reply);
        buffer_printf(reply, "another row has these values in the unique index %s",
                      table_fragment_format(access->cursor.fragment)->name);
        return BATON_DUPLICATE;
    }
    int64_t deadline_ms;
    memcpy(&deadline_ms, call->arguments.data, sizeof deadline_ms);
    if (access->row && row_deadline(access->row) == deadline_ms)
        return BATON_OK;
    if (fragment_is_blank(access->cursor.fragment) && !access_leave_blank(access))
        return BATON_DATA_MEMORY_FULL;
    return access_put(access, ROW_TUPLE, value_in(call), deadline_ms);
}

/* It may be another row's, if the build has not come to this one yet, or if it had expired. */
int native_entries_remove(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)reply;
    if (access->cursor.fragment->table != call->table)
        return BATON_TABLE_CHANGED;
    return access->row && bytes_equal(row_value(access->row), value_in(call)) ? access_delete(access)
                                                                              : BATON_OK;
}

int native_entries_do_nothing(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)access, (void)call, (void)reply;
    return BATON_OK;
}
