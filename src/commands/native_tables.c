/* The native protocol's operations on a row of a typed table. Only checked keys are stored, so a key that
 * finds a row needs no check. */
#include <stdlib.h>

#include "base/memory.h"
#include "commands/access.h"
#include "commands/families.h"
#include "commands/native.h"
#include "tables/program.h"
#include "tables/scan_slice.h"
#include "tables/table_fragment.h"
#include "tables/unique_entries.h"

/* A program of this many steps, or a row of this size, is heavy work. */
enum { HEAVY_STEPS = 1000, HEAVY_BYTES = 16 * KIB };
/* On a full node, rows may move in their indexes until those have passed DataMemory by this share of it. */
enum { OVERDRAFT_SHARE = 32 };

static const struct table_format *format_of(const struct access *access)
{
    return table_fragment_format(access->cursor.fragment);
}

static const struct baton_wire_layout *layout_of(const struct access *access)
{
    return &format_of(access)->layout;
}

/* Each operation asks this first: a client that knows other columns would misread the row. */
static bool is_stale(const struct table_format *format, const struct call *call)
{
    return unlikely(format->id != call->table);
}

static int check_key(const struct access *access, const struct call *call)
{
    return tuple_check_key(layout_of(access), access->key, call->partition_key_length);
}

static int explain_miss(const struct access *access, const struct call *call)
{
    int status = check_key(access, call);
    return status == BATON_OK ? BATON_NO_SUCH_ROW : status;
}

/* On a query thread the format may change at any time, so the two reads take it once. */
int native_table_read(struct access *access, const struct call *call, struct buffer *reply)
{
    const struct table_format *format = format_of(access);
    if (is_stale(format, call))
        return BATON_TABLE_CHANGED;
    if (unlikely(!access->row))
        return explain_miss(access, call);
    tuple_append_value(tuple_of_row(format, access->row), reply);
    return BATON_OK;
}

static void append_output(struct buffer *reply, const struct tuple_output *output)
{
    uint8_t *room = buffer_reserve(reply, output->length);
    if (room) {
        tuple_output_write(output, room);
        reply->length += output->length;
    }
}

int native_table_read_columns(struct access *access, const struct call *call, struct buffer *reply)
{
    const struct table_format *format = format_of(access);
    int status =
        is_stale(format, call) ? BATON_TABLE_CHANGED : tuple_check_columns(&format->layout, call->arguments);
    if (status != BATON_OK)
        return status;
    if (!access->row)
        return explain_miss(access, call);
    struct tuple_output output;
    status = tuple_project(tuple_of_row(format, access->row), call->arguments, &output);
    if (status == BATON_OK)
        append_output(reply, &output);
    return status;
}

static bool is_overdrawn(struct partition *partition)
{
    const struct quota *memory = &partition->store->memory;
    while (quota_used(memory) > memory->limit + memory->limit / OVERDRAFT_SHARE)
        if (!partition_free_owners_garbage(partition))
            return !eviction_covers(partition->store, 0);
    return false;
}

/* `changed` is NULL for a delete. */
static bool needs_transaction(const struct access *access, const struct tuple *changed)
{
    const struct table_format *format = format_of(access);
    if (likely(format->unique_count == 0) || access->lock)
        return false;
    return access->row ? unique_entries_differ((struct tuple[]){tuple_of_row(format, access->row)}, changed)
                       : unique_entries_differ(NULL, changed);
}

static int put_with_version(struct access *access, struct bytes value, uint16_t version, int64_t deadline_ms)
{
    uint8_t *stored = memory_try(value.length + sizeof version);
    if (!stored)
        return BATON_BUFFERS_FULL;
    memcpy(bytes_copy(stored, value), &version, sizeof version);
    int status =
        access_put(access, ROW_LATER_TUPLE, bytes_of(stored, value.length + sizeof version), deadline_ms);
    free(stored);
    return status;
}

/* A row that doesn't grow gets its memory in any case, but its move may split a node in each index. */
static int put_row(struct access *access, struct bytes value)
{
    const struct fragment *fragment = access->cursor.fragment;
    const struct table_format *format = format_of(access);
    struct tuple changed = tuple_of_sent(format, access->key, value);
    if (needs_transaction(access, &changed))
        return NATIVE_NEEDS_TRANSACTION;
    if (fragment->on_change && access->row) {
        access->keyspace->was_heavy |= access->row->value_length > HEAVY_BYTES;
        if (is_overdrawn(access->cursor.partition) &&
            table_fragment_would_move(fragment, tuple_of_row(format, access->row), changed))
            return BATON_DATA_MEMORY_FULL;
    }
    int64_t deadline_ms = format->ttl.has_ttl ? tuple_deadline_ms(changed) : NO_DEADLINE;
    return format->version == 0 ? access_put(access, ROW_TUPLE, value, deadline_ms)
                                : put_with_version(access, value, format->version, deadline_ms);
}

int native_table_write(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)reply;
    if (is_stale(format_of(access), call))
        return BATON_TABLE_CHANGED;
    int status = access->row ? BATON_OK : check_key(access, call);
    if (likely(status == BATON_OK))
        status = tuple_check_value(layout_of(access), call->arguments);
    if (unlikely(status == BATON_OK && fragment_is_blank(access->cursor.fragment)) &&
        !access_leave_blank(access))
        status = BATON_DATA_MEMORY_FULL;
    return likely(status == BATON_OK) ? put_row(access, call->arguments) : status;
}

int native_table_insert(struct access *access, const struct call *call, struct buffer *reply)
{
    if (is_stale(format_of(access), call))
        return BATON_TABLE_CHANGED;
    return access->row ? BATON_ROW_EXISTS : native_table_write(access, call, reply);
}

/* For an operation that needs the row. */
static int check_row(const struct access *access, const struct call *call)
{
    if (is_stale(format_of(access), call))
        return BATON_TABLE_CHANGED;
    return access->row ? BATON_OK : explain_miss(access, call);
}

int native_table_update(struct access *access, const struct call *call, struct buffer *reply)
{
    int status = check_row(access, call);
    return status == BATON_OK ? native_table_write(access, call, reply) : status;
}

int native_table_delete(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)reply;
    int status = check_row(access, call);
    if (status != BATON_OK)
        return status;
    if (needs_transaction(access, NULL))
        return NATIVE_NEEDS_TRANSACTION;
    access->keyspace->was_heavy |= access->row->value_length > HEAVY_BYTES;
    return access_delete(access);
}

int native_table_delete_if(struct access *access, const struct call *call, struct buffer *reply)
{
    struct scan_spec spec;
    if (!scan_spec_parse(&spec, call->table, bytes_of(NULL, 0), call->arguments))
        return BATON_BAD_REQUEST;
    size_t steps = 0;
    int status = check_row(access, call);
    if (status == BATON_OK)
        status = scan_slice_would_give(&spec, access->cursor.fragment, access->row, &steps);
    access->keyspace->was_heavy |= steps > HEAVY_STEPS;
    return status == BATON_OK ? native_table_delete(access, call, reply) : status;
}

/* The edit points into the row, so the new value is put together elsewhere. */
static int put_edit(struct access *access, const struct tuple_edit *edit)
{
    if (!edit->changed)
        return BATON_OK;
    size_t length = tuple_edit_measure(edit);
    if (length > BATON_VALUE_BYTES_MAX)
        return BATON_TOO_LARGE;
    uint8_t *value = memory_try(length);
    if (!value)
        return BATON_BUFFERS_FULL;
    tuple_edit_write(edit, value);
    int status = put_row(access, bytes_of(value, length));
    free(value);
    access->keyspace->was_heavy |= length > HEAVY_BYTES;
    return status;
}

int native_table_update_columns(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)reply;
    int status = check_row(access, call);
    if (status != BATON_OK)
        return status;
    struct tuple_edit edit;
    tuple_edit_begin(&edit, tuple_of_row(format_of(access), access->row));
    status = tuple_edit_apply(&edit, call->arguments);
    return status == BATON_OK ? put_edit(access, &edit) : status;
}

int native_table_run_program(struct access *access, const struct call *call, struct buffer *reply)
{
    if (is_stale(format_of(access), call))
        return BATON_TABLE_CHANGED;
    struct program program;
    int status = program_verify(&program, call->arguments, layout_of(access), PROGRAM_ON_KEY);
    if (status != BATON_OK)
        return status;
    if (!access->row)
        return explain_miss(access, call);
    struct program_run run;
    status = program_run(&program, tuple_of_row(format_of(access), access->row), &run);
    access->keyspace->was_heavy |= run.steps > HEAVY_STEPS;
    if (status != BATON_OK)
        return status;

    /* The outputs may lie in the row that is about to be replaced. */
    size_t empty_length = reply->length;
    append_output(reply, &run.output);
    status = put_edit(access, &run.edit);
    if (status != BATON_OK)
        reply->length = empty_length;
    return status;
}
