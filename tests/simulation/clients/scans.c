#include "scans.h"

#include <baton/wire_table.h>
#include <baton/wire_value.h>
#include <stdio.h>

#include "admin.h"
#include "native.h"
#include "world/host.h"
#include "world/scenario.h"

enum {
    NO_INDEX = INDEX_KIND_COUNT,
    CLOSING_ODDS = 12,
    HESITATION_ODDS = 8,
    RESHAPE_ODDS = 2,
    BATCH_ROWS_MAX = 20
};

struct scan {
    struct table *table;
    unsigned index;
    struct baton_wire_scan header;
    unsigned first_group, last_group;
    bool has_partition_key, has_filter;
    bool meets_each_row_once; /* an update can't move a row past its place */
    bool is_closing;
    bool has_had_batch, may_reshape;
    reply_handler *check_reshape;
    uint32_t number;
    uint64_t reshapes; /* the node's, at the last batch */

    uint64_t moment, row_count;
    int64_t called_ms, last_rank;
    uint8_t *keys_met; /* bits, for each group */
};

static void check_row(struct scan *scan, struct row_key key, int64_t counter)
{
    if (key.group < scan->first_group || key.group > scan->last_group || key.key >= GROUP_ROWS ||
        (scan->has_filter && counter % 2))
        world_fail("a scan returned g%u:%u, which it should have left out", key.group, key.key);
    if (scan->meets_each_row_once && scan->keys_met[key.group] >> key.key & 1)
        world_fail("a scan returned g%u:%u twice", key.group, key.key);
    scan->keys_met[key.group] |= 1U << key.key;

    int64_t rank = scan->index == INDEX_BY_COUNTER ? counter : key.group * GROUP_ROWS + key.key;
    rank = scan->header.flags & BATON_WIRE_SCAN_DESCENDING ? -rank : rank;
    if (scan->index != NO_INDEX && scan->row_count > 0 && rank < scan->last_rank)
        world_fail("a scan returned g%u:%u out of order", key.group, key.key);
    scan->last_rank = rank;
    if (++scan->row_count > scan->header.limit && scan->header.limit)
        world_fail("a scan passed its limit");
}

static void note_row(struct scan *scan, struct row_key key, struct outcome outcome)
{
    struct step *step =
        dataset_read_step(VERB_READ, scan->table->rows.first + key.group * GROUP_ROWS + key.key);
    step->outcome = outcome;
    history_add_scanned(step, scan->moment, scan->called_ms);
}

static void take_row(struct scan *scan, struct tape *batch)
{
    struct baton_wire_batch_row header;
    struct row_key key;
    TAPE_TAKE_OBJECT(batch, header);
    TAPE_TAKE_OBJECT(batch, key);
    struct outcome outcome = native_read_row(tape_take(batch, header.value_length));
    check_row(scan, key, outcome.number);
    note_row(scan, key, outcome);
    world_count(TALLY_SCANNED_ROWS, 1);
}

static void note_absent_rows(struct scan *scan)
{
    if (!scan->meets_each_row_once || scan->has_filter ||
        (scan->header.limit && scan->row_count == scan->header.limit))
        return;
    for (unsigned group = scan->first_group; group <= scan->last_group; group++)
        for (unsigned key = 0; key < GROUP_ROWS; key++)
            if (!(scan->keys_met[group] >> key & 1))
                note_row(scan, (struct row_key){group, key}, (struct outcome){.status = BATON_NO_SUCH_ROW});
}

static void check_failure(const struct client_call *call, const struct scan *scan, int status)
{
    if (status == BATON_TABLE_CHANGED)
        fact_expect(&scan->table->exists, false, scan->moment, scan->table->name);
    else if (status == BATON_NO_SUCH_INDEX && scan->index != NO_INDEX)
        fact_expect(&scan->table->has_index[scan->index], false, scan->moment, INDEX_NAMES[scan->index]);
    else if (!(status == BATON_SCAN_TIMEOUT && scenario.inactive_timeout_ms) &&
             !(status == BATON_SCAN_CLOSED &&
               (scan->is_closing || call->client->has_left || host_is_ending())) &&
             !client_is_refusal(call, status))
        world_fail("a scan got %d", status);
}

static void on_closed(struct client_call *call, int status, struct bytes body)
{
    (void)body;
    if (status != BATON_OK)
        world_fail("client %u closed a scan and got %d", call->client->number, status);
}

static reply_handler on_batch;

static void ask_or_close(struct client *client, struct scan *scan)
{
    struct bytes name = bytes_of(&scan->number, sizeof scan->number);
    if (world_one_in(HESITATION_ODDS))
        client_hesitate(client);
    scan->is_closing = world_one_in(CLOSING_ODDS);
    if (!scan->is_closing || world_one_in(2))
        native_call(client, (struct baton_wire_request){.opcode = BATON_WIRE_SCAN_NEXT}, (struct bytes){0},
                    name, on_batch)
            ->context = scan;
    if (scan->is_closing)
        native_call(client, (struct baton_wire_request){.opcode = BATON_WIRE_SCAN_CLOSE}, (struct bytes){0},
                    name, on_closed);
}

static void on_reshaped(struct client_call *call, int status, struct bytes body)
{
    struct scan *scan = call->context;
    scan->check_reshape(call, status, body);
    if (!call->client->has_left)
        ask_or_close(call->client, scan);
}

/* A reshape seldom meets an open scan by chance. So the scan asks for one, and waits for it or races it. */
static void go_on(struct client *client, struct scan *scan, uint32_t number)
{
    scan->number = number;
    struct client_call *reshape =
        scan->may_reshape && world_one_in(RESHAPE_ODDS) ? admin_reshape(client) : NULL;
    if (!reshape || world_one_in(2)) {
        ask_or_close(client, scan);
        return;
    }
    scan->check_reshape = reshape->on_reply;
    reshape->on_reply = on_reshaped;
    reshape->context = scan;
}

static void count_if_carried(struct scan *scan)
{
    uint64_t reshapes = host_pipeline()->past.reshapes;
    world_count(TALLY_CARRIED_SCANS, scan->has_had_batch && scan->reshapes != reshapes);
    scan->has_had_batch = true;
    scan->reshapes = reshapes;
}

static void on_batch(struct client_call *call, int status, struct bytes body)
{
    static struct tape batch;
    struct scan *scan = call->context;
    if (status != BATON_OK) {
        check_failure(call, scan, status);
        return;
    }
    fact_expect(&scan->table->exists, true, scan->moment, scan->table->name);
    if (scan->index != NO_INDEX)
        fact_expect(&scan->table->has_index[scan->index], true, scan->moment, INDEX_NAMES[scan->index]);

    count_if_carried(scan);
    struct baton_wire_batch header;
    tape_append(&batch, body);
    TAPE_TAKE_OBJECT(&batch, header);
    for (uint32_t i = 0; i < header.row_count; i++)
        take_row(scan, &batch);
    if (tape_length(&batch) > 0)
        world_fail("a batch has more bytes than rows");
    if (header.scan == 0)
        note_absent_rows(scan);
    else if (!scan->is_closing && !call->client->has_left)
        go_on(call->client, scan, header.scan);
}

static uint32_t write_bound(struct tape *tape, unsigned group)
{
    size_t length = baton_wire_value_length(baton_uint(group));
    baton_wire_value_write(tape_extend(tape, length), baton_uint(group));
    return (uint32_t)length;
}

static void open_scan(struct client *client, struct scan wanted)
{
    static struct tape parts, value;
    struct scan *scan = memcpy(world_allocate(sizeof wanted), &wanted, sizeof wanted);
    scan->keys_met = world_allocate(scan->table->group_count);
    if (scan->index != NO_INDEX)
        snprintf(scan->header.index, sizeof scan->header.index, "%s", INDEX_NAMES[scan->index]);
    if (scan->index == INDEX_BY_KEY) {
        scan->header.low_length = write_bound(&parts, scan->first_group);
        scan->header.high_length = write_bound(&parts, scan->last_group);
    }
    if (scan->has_filter)
        native_write_filter(&parts);
    scan->header.filter_length = tape_length(&parts) - scan->header.low_length - scan->header.high_length;
    TAPE_APPEND_OBJECT(&value, scan->header);
    tape_append(&value, tape_take_all(&parts));

    uint32_t group = scan->first_group;
    struct baton_wire_request header = {.opcode = BATON_WIRE_SCAN_OPEN, .table = scan->table->id};
    struct client_call *call =
        native_call(client, header, bytes_of(&group, scan->has_partition_key ? sizeof group : 0),
                    tape_take_all(&value), on_batch);
    call->context = scan;
    scan->moment = call->moment;
    scan->called_ms = call->called_ms;
}

void scans_begin_any(struct client *client, struct table *table)
{
    struct scan scan = {.table = table,
                        .index = (unsigned)world_between(0, NO_INDEX),
                        .last_group = table->group_count - 1,
                        .has_partition_key = table->is_partitioned_by_group && world_one_in(2),
                        .has_filter = world_one_in(5),
                        .may_reshape = scenario.role_weights[ROLE_RESHAPE] > 0};
    scan.meets_each_row_once = scan.index != INDEX_BY_COUNTER;
    scan.header.batch_rows = scan.may_reshape && world_one_in(2) ? 1 : (uint32_t)world_scale(BATCH_ROWS_MAX);
    scan.header.limit = world_one_in(5) ? world_scale(BATCH_ROWS_MAX) : 0;
    scan.header.flags = scan.index != NO_INDEX && world_one_in(2) ? BATON_WIRE_SCAN_DESCENDING : 0;
    if (scan.has_partition_key || (scan.index == INDEX_BY_KEY && world_one_in(2))) {
        scan.first_group = (unsigned)world_scale(scan.last_group);
        scan.last_group = scan.has_partition_key ? scan.first_group
                                                 : (unsigned)world_between(scan.first_group, scan.last_group);
    }
    open_scan(client, scan);
}

void scans_begin_whole(struct client *client, struct table *table, enum table_index_kind index)
{
    open_scan(client, (struct scan){.table = table,
                                    .index = index,
                                    .last_group = table->group_count - 1,
                                    .meets_each_row_once = true});
}
