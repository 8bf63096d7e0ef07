#include "native.h"

#include <baton/wire_table.h>
#include <baton/wire_value.h>

#include "dataset.h"
#include "resp.h"

enum { TAGGED_NUMBER_BYTES = 1 + sizeof(int64_t) };

struct __attribute__((packed)) row_slots {
    int64_t counter;
    uint32_t text_end;
};

static void on_hello(struct client_call *call, int status, struct bytes body)
{
    (void)body;
    if (status != BATON_OK && !client_is_refusal(call, status))
        world_fail("HELLO got %d", status);
}

void native_greet(struct client *client)
{
    struct baton_wire_preamble preamble = {.version = BATON_WIRE_VERSION};
    memcpy(preamble.magic, BATON_WIRE_MAGIC, sizeof preamble.magic);
    TAPE_APPEND_OBJECT(&client->socket->sent, preamble);
    native_call(client, (struct baton_wire_request){.opcode = BATON_WIRE_HELLO}, (struct bytes){0},
                (struct bytes){0}, on_hello);
}

struct client_call *native_call(struct client *client, struct baton_wire_request header, struct bytes key,
                                struct bytes value, reply_handler *on_reply)
{
    header.id = client->last_id + 1;
    header.key_length = (uint32_t)key.length;
    header.length = (uint32_t)(sizeof header + key.length + value.length);
    TAPE_APPEND_OBJECT(&client->socket->sent, header);
    tape_append(&client->socket->sent, key);
    tape_append(&client->socket->sent, value);
    struct client_call *call = client_add_call(client, on_reply);
    call->is_in_transaction = header.transaction != 0;
    world_narrate("client %u makes call %u: opcode %u, flags %u, table %u, transaction %u", client->number,
                  call->id, header.opcode, header.flags, header.table, header.transaction);
    return call;
}

/* Registers 0 to 2 get the counter, its remainder, and zero. The constants are zero, one and the divisor. */
static void write_program(struct tape *tape, int64_t divisor, const struct baton_wire_instruction *rest,
                          uint32_t rest_count)
{
    static const struct baton_wire_instruction start[] = {
        {BATON_WIRE_OP_READ, .target = 0, .operand = COLUMN_COUNTER},
        {BATON_WIRE_OP_CONSTANT, .target = 1, .operand = 2 * TAGGED_NUMBER_BYTES},
        {BATON_WIRE_OP_REMAINDER, .target = 1, .left = 0, .right = 1},
        {BATON_WIRE_OP_CONSTANT, .target = 2, .operand = 0}};
    struct baton_wire_program header = {.instruction_count = COUNT_OF(start) + rest_count};
    TAPE_APPEND_OBJECT(tape, header);
    TAPE_APPEND_OBJECT(tape, start);
    tape_append(tape, bytes_of(rest, rest_count * sizeof *rest));
    const int64_t constants[] = {0, 1, divisor};
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        baton_wire_value_write(tape_extend(tape, TAGGED_NUMBER_BYTES), baton_int(constants[i]));
}

void native_write_filter(struct tape *tape)
{
    static const struct baton_wire_instruction rest[] = {
        {BATON_WIRE_OP_JUMP_IF, BATON_EQUAL, .left = 1, .right = 2, .operand = 6},
        {.operation = BATON_WIRE_OP_REJECT},
        {.operation = BATON_WIRE_OP_ACCEPT}};
    write_program(tape, 2, rest, COUNT_OF(rest));
}

/* It writes before it decides, so an abort has something to take back. */
static void write_add_program(struct tape *tape)
{
    static const struct baton_wire_instruction rest[] = {
        {BATON_WIRE_OP_CONSTANT, .target = 3, .operand = TAGGED_NUMBER_BYTES},
        {BATON_WIRE_OP_ADD, .target = 0, .left = 0, .right = 3},
        {BATON_WIRE_OP_WRITE, .left = 0, .operand = COLUMN_COUNTER},
        {BATON_WIRE_OP_JUMP_IF, BATON_NOT_EQUAL, .left = 1, .right = 2, .operand = 9},
        {BATON_WIRE_OP_ABORT, .operand = ADD_ABORTED},
        {BATON_WIRE_OP_OUTPUT, .left = 0}};
    write_program(tape, ADD_ABORTS_EVERY, rest, COUNT_OF(rest));
}

static void write_text_change(struct tape *tape, struct value text)
{
    struct __attribute__((packed)) {
        uint16_t column;
        uint8_t kind;
        uint32_t length;
    } change = {COLUMN_TEXT, BATON_KIND_BYTES, (uint32_t)value_length(text)};
    TAPE_APPEND_OBJECT(tape, change);
    value_write(text, tape);
}

static struct table *table_of(const struct step *step)
{
    return dataset.keys[step->keys[0]].table;
}

static void write_value(struct tape *tape, const struct step *step)
{
    if (step->verb == VERB_ADD) {
        write_add_program(tape);
    } else if (step->verb == VERB_SET_TEXT) {
        write_text_change(tape, step->values[0]);
    } else if (step->verb != VERB_READ && step->verb != VERB_DELETE) {
        struct row_slots slots = {step->number, (uint32_t)(sizeof slots + value_length(step->values[0]))};
        if (table_of(step))
            TAPE_APPEND_OBJECT(tape, slots);
        value_write(step->values[0], tape);
    }
}

struct client_call *native_call_step(struct client *client, struct baton_wire_request header,
                                     struct step *step, reply_handler *on_reply)
{
    static const uint8_t opcodes[VERB_COUNT] = {[VERB_READ] = BATON_WIRE_READ,
                                                [VERB_WRITE] = BATON_WIRE_WRITE,
                                                [VERB_INSERT] = BATON_WIRE_INSERT,
                                                [VERB_UPDATE] = BATON_WIRE_UPDATE,
                                                [VERB_DELETE] = BATON_WIRE_DELETE,
                                                [VERB_ADD] = BATON_WIRE_PROGRAM,
                                                [VERB_SET_TEXT] = BATON_WIRE_UPDATE_COLUMNS};
    static struct tape key, value;
    header.opcode = opcodes[step->verb];
    const struct table *table = table_of(step);
    if (table) {
        unsigned number = dataset.keys[step->keys[0]].number;
        struct row_key row_key = {number / GROUP_ROWS, number % GROUP_ROWS};
        TAPE_APPEND_OBJECT(&key, row_key);
        header.table = table->id;
        header.partition_key_length = table->is_partitioned_by_group ? sizeof row_key.group : 0;
    } else {
        resp_write_key(&key, step->keys[0]);
    }
    write_value(&value, step);
    struct client_call *call =
        native_call(client, header, tape_take_all(&key), tape_take_all(&value), on_reply);
    world_narrate("    that is %s of k%u", model_verb_name(step->verb), step->keys[0]);
    call->step = step;
    return call;
}

struct outcome native_read_row(struct bytes row)
{
    struct row_slots slots = {0};
    if (row.length >= sizeof slots)
        memcpy(&slots, row.data, sizeof slots);
    if (slots.text_end != row.length || row.length == 0)
        world_fail("a row of %zu bytes is malformed", row.length);
    return (struct outcome){
        .number = slots.counter,
        .values = {value_read(bytes_of(row.data + sizeof slots, row.length - sizeof slots))}};
}

static struct outcome read_outcome(const struct table *table, enum verb verb, struct bytes body)
{
    if (verb == VERB_READ)
        return table ? native_read_row(body) : (struct outcome){.values = {value_read(body)}};
    struct baton_value output;
    if (baton_wire_value_read(body.data, body.length, &output) != body.length)
        world_fail("the reply to %s has a body of %zu bytes", model_verb_name(verb), body.length);
    return (struct outcome){.number = output.integer};
}

void native_end_step(struct client_call *call, int status, struct bytes body)
{
    struct table *table = dataset.keys[call->step->keys[0]].table;
    if (table && (status == BATON_OK || status == BATON_TABLE_CHANGED))
        fact_expect(&table->exists, status == BATON_OK, call->moment, table->name);
    if (status == BATON_TABLE_CHANGED && table) {
        if (!table->seen_dropped_moment)
            table->seen_dropped_moment = world_moment();
        call->step->fate = STEP_REFUSED;
        history_end(call->entry, ENTRY_VOID);
        return;
    }
    client_end_step(call, status == BATON_OK ? read_outcome(table, call->step->verb, body)
                                             : (struct outcome){.status = status});
}

struct step *native_draw_step(unsigned key)
{
    static const enum verb on_kv[] = {VERB_READ,   VERB_READ,   VERB_READ,  VERB_READ,
                                      VERB_READ,   VERB_WRITE,  VERB_WRITE, VERB_WRITE,
                                      VERB_INSERT, VERB_UPDATE, VERB_DELETE};
    static const enum verb on_tables[] = {VERB_ADD, VERB_ADD, VERB_SET_TEXT};
    return dataset_draw_step(
        dataset.keys[key].table && world_one_in(5) ? WORLD_PICK(on_tables) : WORLD_PICK(on_kv), key);
}

void native_run_step(struct client *client, struct step *step, unsigned traits)
{
    struct client_call *call =
        native_call_step(client, (struct baton_wire_request){0}, step, native_end_step);
    call->entry = history_add(client->number, traits | ENTRY_KEEPS_KEY_ORDER);
    history_add_step(call->entry, step);
}
