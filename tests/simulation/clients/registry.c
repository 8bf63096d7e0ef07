#include "registry.h"

#include <baton/wire_table.h>
#include <baton/wire_value.h>
#include <stdio.h>
#include <stdlib.h>

#include "native.h"
#include "world/scenario.h"
#include "world/scheduler.h"

#define NAME "registry"

/* An extra column is a uint16 whose name, default and value are all one number. */
enum { ID, BADGE, CODE, SEEN, STAMP, FIXED_COLUMNS, EXTRAS_MAX = 4 };
enum { BY_BADGE, BY_CODE, UNIQUE_COUNT };
enum { PASSED_BADGE = 0, BADGE_ROWS = 4, ROWS = 24, VALUES = 40, PRIVATE_FIRST = 1000 };
enum { LIFE_MS_MAX = 20, SCHEMA_CHANGE_ODDS = 12, NOTHING = -1 };

/* The schema, as a call knew it. */
struct view {
    uint32_t table, indexes[UNIQUE_COUNT]; /* 0 for none */
    unsigned extra_count;
    uint16_t extras[EXTRAS_MAX];
};

struct member {
    uint32_t id, stamp;
    int64_t values[UNIQUE_COUNT]; /* or NOTHING */
    int64_t seen_us;              /* or NOTHING */
};

struct __attribute__((packed)) member_slots {
    uint8_t nulls;
    uint32_t values[UNIQUE_COUNT];
    int64_t seen_us;
    uint32_t stamp;
};

/* What the calls of one action have in common. */
struct action {
    struct view view;
    bool had_badge, is_refused;
    int index;
    int64_t value;
    uint32_t row, stamp, transaction;
    int64_t stamp_read;
    bool is_written;
    unsigned badges_seen;
};

static struct view known;
static bool has_badge;
static uint16_t last_extra;
static uint32_t last_stamp;

static struct action *new_action(void)
{
    struct action *action = world_allocate(sizeof *action);
    *action = (struct action){.view = known, .had_badge = has_badge, .stamp_read = NOTHING};
    return action;
}

static void take_schema(struct bytes body)
{
    struct baton_wire_table header;
    memcpy(&header, body.data, sizeof header);
    struct view view = {.table = header.id, .extra_count = header.column_count - FIXED_COLUMNS};
    const uint8_t *columns = body.data + sizeof header;
    for (unsigned i = 0; i < view.extra_count; i++)
        view.extras[i] = (uint16_t)strtoul(
            (const char *)columns + (FIXED_COLUMNS + i) * sizeof(struct baton_wire_column) + 1, NULL, 10);
    for (unsigned i = 0; i < header.index_count; i++) {
        struct baton_wire_index index;
        memcpy(&index, columns + header.column_count * sizeof(struct baton_wire_column) + i * sizeof index,
               sizeof index);
        if (index.flags & BATON_INDEX_UNIQUE)
            view.indexes[index.columns[0] - BADGE] = index.id;
    }
    known = view;
}

static void on_schema(struct client_call *call, int status, struct bytes body)
{
    if (status == BATON_OK)
        take_schema(body);
    else if (status == BATON_NO_SUCH_TABLE)
        known = (struct view){0};
    else if (status != BATON_TABLE_CHANGED && status != BATON_DUPLICATE && status != BATON_TABLE_EXISTS &&
             status != BATON_NO_SUCH_INDEX && !client_is_refusal(call, status))
        world_fail("the registry's schema got %d: %.*s", status, (int)body.length, (const char *)body.data);
}

static void ask_for_schema(struct client *client)
{
    native_call(client, (struct baton_wire_request){.opcode = BATON_WIRE_TABLE_LIST}, bytes_of_string(NAME),
                bytes_of_string(BATON_WIRE_KNOWS_EXTRAS), on_schema);
}

/* Whether the call did nothing, for a reason that is no fault. */
static bool is_refused(struct client_call *call, int status)
{
    struct action *action = call->context;
    if (status == BATON_TABLE_CHANGED && !action->is_refused && !call->client->has_left)
        ask_for_schema(call->client);
    bool is_excused = status == BATON_TABLE_CHANGED || status == BATON_LOCK_TIMEOUT ||
                      (status == BATON_TRANSACTION_ABORTED && call->is_in_transaction) ||
                      client_is_refusal(call, status);
    action->is_refused |= is_excused;
    return is_excused;
}

static void issue(struct client *client, struct action *action, struct baton_wire_request header,
                  uint32_t key, struct bytes value, reply_handler *on_reply)
{
    bool has_key = header.opcode <= BATON_WIRE_READ_UNIQUE;
    header.table = action->view.table;
    header.transaction = action->transaction;
    native_call(client, header, bytes_of(&key, has_key * sizeof key), value, on_reply)->context = action;
}

static struct bytes pack(const struct view *view, const struct member *member)
{
    static struct tape value;
    struct member_slots slots = {(member->values[0] == NOTHING) | (member->values[1] == NOTHING) << 1 |
                                     (member->seen_us == NOTHING) << 2,
                                 {(uint32_t)member->values[0], (uint32_t)member->values[1]},
                                 member->seen_us,
                                 member->stamp};
    TAPE_APPEND_OBJECT(&value, slots);
    tape_append(&value, bytes_of(view->extras, view->extra_count * sizeof *view->extras));
    return tape_take_all(&value);
}

static struct member unpack(const struct view *view, uint32_t id, struct bytes value)
{
    struct member_slots slots;
    struct bytes extras = bytes_of(view->extras, view->extra_count * sizeof *view->extras);
    if (value.length != sizeof slots + extras.length ||
        !bytes_equal(bytes_of(value.data + sizeof slots, extras.length), extras))
        world_fail("row %u of the registry does not have the columns that were asked for", id);
    memcpy(&slots, value.data, sizeof slots);
    return (struct member){id,
                           slots.stamp,
                           {slots.nulls & 1 ? NOTHING : (int64_t)slots.values[0],
                            slots.nulls & 2 ? NOTHING : (int64_t)slots.values[1]},
                           slots.nulls & 4 ? NOTHING : slots.seen_us};
}

/* From a batch or a lookup. */
static struct member take_member(const struct view *view, struct bytes *rows)
{
    struct baton_wire_batch_row header;
    uint32_t id;
    memcpy(&header, rows->data, sizeof header);
    memcpy(&id, rows->data + sizeof header, sizeof id);
    struct bytes value = bytes_of(rows->data + sizeof header + sizeof id, header.value_length);
    *rows = bytes_of(value.data + value.length, rows->length - sizeof header - sizeof id - value.length);
    return unpack(view, id, value);
}

static void on_written(struct client_call *call, int status, struct bytes body)
{
    (void)body;
    world_count(TALLY_DUPLICATES, status == BATON_DUPLICATE);
    if (status != BATON_OK && status != BATON_DUPLICATE && status != BATON_NO_SUCH_ROW &&
        status != BATON_ROW_EXISTS && !is_refused(call, status))
        world_fail("a write to the registry got %d", status);
}

static int64_t draw_value(void)
{
    return world_one_in(4) ? NOTHING : (int64_t)world_between(PASSED_BADGE + 1, VALUES - 1);
}

/* Where the date is turned back, a row that has expired unseen may come back without its entry. */
static void write_any(struct client *client, struct action *action, uint8_t flags)
{
    bool expires = !scenario.has_deadlines && world_one_in(3);
    struct member member = {(uint32_t)world_between(BADGE_ROWS, ROWS - 1),
                            0,
                            {draw_value(), draw_value()},
                            expires ? (world_unix_ms() + (int64_t)world_below(LIFE_MS_MAX)) * 1000 : NOTHING};
    static const uint8_t OPCODES[] = {BATON_WIRE_INSERT, BATON_WIRE_UPDATE, BATON_WIRE_WRITE,
                                      BATON_WIRE_WRITE, BATON_WIRE_DELETE};
    issue(client, action, (struct baton_wire_request){.opcode = WORLD_PICK(OPCODES), .flags = flags},
          member.id, pack(&action->view, &member), on_written);
}

static void end_transaction(struct client *client, struct action *action, bool commits,
                            reply_handler *on_reply)
{
    issue(client, action,
          (struct baton_wire_request){.opcode = commits ? BATON_WIRE_COMMIT : BATON_WIRE_ROLLBACK}, 0,
          (struct bytes){0}, on_reply);
}

static void write_several(struct client *client)
{
    struct action *action = new_action();
    action->transaction = ++client->last_transaction;
    for (uint64_t i = 0, count = world_between(1, 4); i < count; i++)
        write_any(client, action,
                  (i == 0 ? BATON_WIRE_BEGIN : 0) | (world_one_in(4) ? 0 : BATON_WIRE_IGNORE_ERROR));
    end_transaction(client, action, !world_one_in(4), on_written);
}

/* In a transaction, the value must be in the action's `row`. */
static void on_looked_up(struct client_call *call, int status, struct bytes body)
{
    const struct action *action = call->context;
    bool is_badge = action->index == BY_BADGE && action->value == PASSED_BADGE;
    if (is_refused(call, status) ||
        (status == BATON_NO_SUCH_ROW && !(is_badge && (action->had_badge || action->transaction))))
        return;
    if (status != BATON_OK)
        world_fail("the lookup of %d got %d", (int)action->value, status);
    struct member member = take_member(&action->view, &body);
    if (member.values[action->index] != action->value || (action->transaction && member.id != action->row))
        world_fail("the lookup of %d gave row %u", (int)action->value, member.id);
    world_count(TALLY_LOOKUPS, 1);
}

static void look_up(struct client *client, struct action *action, uint8_t lock, reply_handler *on_reply)
{
    issue(client, action, (struct baton_wire_request){.opcode = BATON_WIRE_READ_UNIQUE, .flags = lock},
          (uint32_t)action->value, bytes_of(&action->view.indexes[action->index], sizeof(uint32_t)),
          on_reply);
}

static void look_up_any(struct client *client)
{
    static const uint8_t LOCKS[] = {0, 0, 0, BATON_WIRE_LOCK_SHARED, BATON_WIRE_LOCK_EXCLUSIVE};
    struct action *action = new_action();
    if (world_one_in(2)) {
        action->index = known.indexes[BY_CODE] && world_one_in(2) ? BY_CODE : BY_BADGE;
        action->value = (int64_t)world_below(VALUES);
    }
    look_up(client, action, WORLD_PICK(LOCKS), on_looked_up);
}

static void begin_scan(struct client *client, struct action *action, const char *index,
                       reply_handler *on_reply)
{
    struct baton_wire_scan scan = {0};
    snprintf(scan.index, sizeof scan.index, "%s", index);
    issue(client, action, (struct baton_wire_request){.opcode = BATON_WIRE_SCAN_OPEN}, 0,
          bytes_of(&scan, sizeof scan), on_reply);
}

/* Steps over its header, and asks for the next. True if it is the last. */
static bool take_batch(struct client_call *call, struct bytes *body)
{
    struct baton_wire_batch batch;
    memcpy(&batch, body->data, sizeof batch);
    *body = bytes_of(body->data + sizeof batch, body->length - sizeof batch);
    if (batch.scan && !call->client->has_left)
        issue(call->client, call->context, (struct baton_wire_request){.opcode = BATON_WIRE_SCAN_NEXT}, 0,
              bytes_of(&batch.scan, sizeof batch.scan), call->on_reply);
    return batch.scan == 0;
}

static void on_badge_passed(struct client_call *call, int status, struct bytes body)
{
    has_badge |= status == BATON_OK;
    on_written(call, status, body);
}

static void on_own_rows(struct client_call *call, int status, struct bytes body)
{
    struct action *action = call->context;
    bool has_failed = status == BATON_SCAN_TIMEOUT || is_refused(call, status);
    if (!has_failed && status != BATON_OK)
        world_fail("a scan in a transaction got %d", status);
    bool is_last = has_failed || take_batch(call, &body);
    while (!has_failed && body.length > 0) {
        struct member member = take_member(&action->view, &body);
        if (member.id < BADGE_ROWS &&
            (member.stamp != action->stamp ||
             (member.values[BY_BADGE] == PASSED_BADGE) != (member.id == action->row)))
            world_fail("a transaction's scan did not see its write to row %u", member.id);
        action->badges_seen += member.id < BADGE_ROWS;
    }
    if (is_last && !has_failed && action->badges_seen != BADGE_ROWS)
        world_fail("a transaction's scan saw %u of its %d rows", action->badges_seen, BADGE_ROWS);
    bool commits = !world_one_in(4);
    if (is_last && !call->client->has_left)
        end_transaction(call->client, action, commits, commits ? on_badge_passed : on_written);
}

static void on_badge_written(struct client_call *call, int status, struct bytes body)
{
    (void)body;
    if (status != BATON_OK && !is_refused(call, status))
        world_fail("passing the badge got %d", status);
}

static void on_badge_refused(struct client_call *call, int status, struct bytes body)
{
    (void)body;
    if (status != BATON_DUPLICATE && !is_refused(call, status))
        world_fail("a second row with the badge got %d", status);
}

static void write_badge_row(struct client *client, struct action *action, uint32_t id, int64_t badge,
                            uint8_t flags, reply_handler *on_reply)
{
    struct member member = {id, action->stamp, {badge, NOTHING}, NOTHING};
    issue(client, action, (struct baton_wire_request){.opcode = BATON_WIRE_WRITE, .flags = flags}, id,
          pack(&action->view, &member), on_reply);
}

/* All of it is sent at once, so it rests on the order that tc keeps. */
static void pass_badge(struct client *client)
{
    struct action *action = new_action();
    action->transaction = ++client->last_transaction;
    action->row = (uint32_t)world_below(BADGE_ROWS);
    action->stamp = ++last_stamp;
    for (uint32_t id = 0; id < BADGE_ROWS; id++)
        write_badge_row(client, action, id, NOTHING, id == 0 ? BATON_WIRE_BEGIN : 0, on_badge_written);
    write_badge_row(client, action, action->row, PASSED_BADGE, 0, on_badge_written);
    write_badge_row(client, action, (action->row + 1) % BADGE_ROWS, PASSED_BADGE, BATON_WIRE_IGNORE_ERROR,
                    on_badge_refused);
    look_up(client, action, 0, on_looked_up);
    begin_scan(client, action, world_one_in(2) ? "by_id" : "", on_own_rows);
}

static void check_order(const struct action *action)
{
    if (action->is_written && action->stamp_read != NOTHING && action->stamp_read < action->stamp)
        world_fail("a read of row %u passed its socket's write", action->row);
}

static void on_own_write(struct client_call *call, int status, struct bytes body)
{
    struct action *action = call->context;
    action->is_written = status == BATON_OK;
    on_badge_written(call, status, body);
    check_order(action);
}

static void on_own_read(struct client_call *call, int status, struct bytes body)
{
    struct action *action = call->context;
    if (!is_refused(call, status))
        action->stamp_read = status == BATON_OK ? unpack(&action->view, action->row, body).stamp : 0;
    check_order(action);
}

/* On a row that is this connection's alone, with a new entry each time. */
static void write_and_read(struct client *client)
{
    struct action *action = new_action();
    action->row = PRIVATE_FIRST + client->number;
    action->stamp = ++last_stamp;
    write_badge_row(client, action, action->row, VALUES + action->stamp, 0, on_own_write);
    issue(client, action, (struct baton_wire_request){.opcode = BATON_WIRE_READ}, action->row,
          (struct bytes){0}, on_own_read);
}

static struct baton_wire_index define_index(const char *name, uint16_t column, uint16_t flags)
{
    struct baton_wire_index index = {.column_count = 1, .flags = flags, .columns = {column}};
    snprintf(index.name, sizeof index.name, "%s", name);
    return index;
}

static void change_schema(struct client *client)
{
    struct __attribute__((packed)) {
        struct baton_wire_column column;
        uint8_t kind;
        uint64_t number;
    } extra = {{.type = BATON_TYPE_UINT16}, BATON_KIND_UINT, ++last_extra};
    struct baton_wire_index index = define_index("by_code", CODE, BATON_INDEX_UNIQUE);
    struct baton_wire_request header = {.table = known.table};
    struct bytes key = {0}, value = {0};
    bool drops_column = known.extra_count == EXTRAS_MAX || (known.extra_count > 0 && world_one_in(2));
    snprintf(extra.column.name, sizeof extra.column.name, "x%u",
             drops_column ? known.extras[world_below(known.extra_count)] : last_extra);
    if (world_one_in(2)) {
        header.opcode = known.indexes[BY_CODE] ? BATON_WIRE_INDEX_DROP : BATON_WIRE_INDEX_CREATE;
        key = bytes_of_string(index.name);
        value = bytes_of(&index, sizeof index);
    } else {
        header.opcode = drops_column ? BATON_WIRE_COLUMN_DROP : BATON_WIRE_COLUMN_ADD;
        key = bytes_of_string(extra.column.name);
        value = bytes_of(&extra, sizeof extra);
    }
    native_call(client, header, key, value, on_schema);
}

void registry_act(struct client *client)
{
    static void (*const ACTIONS[])(struct client *) = {write_several, look_up_any, look_up_any, pass_badge,
                                                       write_and_read};
    if (!known.table)
        return;
    if (world_one_in(SCHEMA_CHANGE_ODDS))
        change_schema(client);
    else if (world_one_in(3))
        write_any(client, new_action(), 0);
    else
        WORLD_PICK(ACTIONS)(client);
}

void registry_prepare(void)
{
    static struct tape schema;
    if (known.table)
        return;
    const struct baton_wire_column columns[FIXED_COLUMNS] = {
        {"id", .type = BATON_TYPE_UINT32, .flags = BATON_COLUMN_KEY},
        {"badge", .type = BATON_TYPE_UINT32, .flags = BATON_COLUMN_NULLABLE},
        {"code", .type = BATON_TYPE_UINT32, .flags = BATON_COLUMN_NULLABLE},
        {"seen", .type = BATON_TYPE_TIMESTAMP, .flags = BATON_COLUMN_NULLABLE},
        {"stamp", .type = BATON_TYPE_UINT32}};
    const struct baton_wire_index indexes[] = {define_index("by_badge", BADGE, BATON_INDEX_UNIQUE),
                                               define_index("by_id", ID, 0)};
    const struct baton_wire_extras extras = {.ttl_column = SEEN, .has_ttl = true};
    const uint8_t defaults[FIXED_COLUMNS] = {0};
    const struct baton_wire_table header = {NAME, .column_count = FIXED_COLUMNS,
                                            .index_count = COUNT_OF(indexes),
                                            .extras_length = sizeof extras + sizeof defaults};
    TAPE_APPEND_OBJECT(&schema, header);
    TAPE_APPEND_OBJECT(&schema, columns);
    TAPE_APPEND_OBJECT(&schema, indexes);
    TAPE_APPEND_OBJECT(&schema, extras);
    TAPE_APPEND_OBJECT(&schema, defaults);
    native_call(client_connect(false), (struct baton_wire_request){.opcode = BATON_WIRE_TABLE_CREATE},
                (struct bytes){0}, tape_take_all(&schema), on_schema);
    clients_await(clients_are_answered);
}

/* The row that the audit's scan found with each value, or NOTHING. */
static int64_t holders[UNIQUE_COUNT][VALUES];
static bool has_scanned_all;

static void on_all_rows(struct client_call *call, int status, struct bytes body)
{
    const struct action *action = call->context;
    if (is_refused(call, status))
        return;
    if (status != BATON_OK)
        world_fail("the scan of the registry got %d", status);
    for (has_scanned_all = take_batch(call, &body); body.length > 0;) {
        struct member member = take_member(&action->view, &body);
        if (member.seen_us != NOTHING)
            world_fail("row %u of the registry has not expired", member.id);
        for (int index = 0; index < UNIQUE_COUNT; index++) {
            int64_t value = member.values[index];
            if (!action->view.indexes[index] || value == NOTHING || value >= VALUES)
                continue;
            if (holders[index][value] != NOTHING)
                world_fail("rows %u and %d both have %d", member.id, (int)holders[index][value], (int)value);
            holders[index][value] = member.id;
        }
    }
}

static void on_audit_lookup(struct client_call *call, int status, struct bytes body)
{
    const struct action *action = call->context;
    if (!is_refused(call, status) &&
        holders[action->index][action->value] !=
            (status == BATON_OK ? (int64_t)take_member(&action->view, &body).id : NOTHING))
        world_fail("the lookup of %d got %d, against the scan", (int)action->value, status);
}

static void on_probe(struct client_call *call, int status, struct bytes body)
{
    (void)body;
    const struct action *action = call->context;
    if (!is_refused(call, status) &&
        status != (holders[action->index][action->value] == NOTHING ? BATON_OK : BATON_DUPLICATE))
        world_fail("a new row with %d got %d, against the scan", (int)action->value, status);
}

/* An entry that has lost its row shows only to a write. */
static void check_entry(struct client *client, int index, int64_t value)
{
    struct action *lookup = new_action(), *probe = new_action();
    lookup->index = probe->index = index;
    lookup->value = probe->value = value;
    look_up(client, lookup, 0, on_audit_lookup);
    struct member member = {ROWS, 0, {NOTHING, NOTHING}, NOTHING};
    member.values[index] = value;
    probe->transaction = ++client->last_transaction;
    issue(client, probe, (struct baton_wire_request){.opcode = BATON_WIRE_INSERT, .flags = BATON_WIRE_BEGIN},
          member.id, pack(&known, &member), on_probe);
    clients_await(clients_are_answered);
    if (!client->has_left)
        end_transaction(client, probe, false, on_written);
}

void registry_audit(void)
{
    struct client *client = client_connect(false);
    scheduler_run_for(2 * LIFE_MS_MAX * NS_PER_MS);
    bool must_have_badge = has_badge && scenario.durability != DURABILITY_EPOCH;
    known = (struct view){0};
    has_badge = has_scanned_all = false;
    memset(holders, NOTHING, sizeof holders);
    if (!client->has_left)
        ask_for_schema(client);
    clients_await(clients_are_answered);
    if (known.table && !client->has_left)
        begin_scan(client, new_action(), "", on_all_rows);
    clients_await(clients_are_answered);
    has_badge = holders[BY_BADGE][PASSED_BADGE] != NOTHING;
    if (must_have_badge && has_scanned_all && !has_badge)
        world_fail("no row has the badge any more");
    for (int index = 0; has_scanned_all && index < UNIQUE_COUNT; index++)
        for (int64_t value = 0; known.indexes[index] && value < VALUES && !client->has_left; value++)
            check_entry(client, index, value);
    clients_await(clients_are_answered);
}
