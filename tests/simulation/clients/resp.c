#include "resp.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/require.h"
#include "dataset.h"
#include "protocol/resp_number.h"

static const char *const PATTERNS[VERB_COUNT] = {
    [VERB_READ] = "GET k",
    [VERB_WRITE] = "SET k v",
    [VERB_INSERT] = "SET k v NX",
    [VERB_SET_UNTIL] = "SET k v PXAT n",
    [VERB_GETSET] = "GETSET k v",
    [VERB_GETDEL] = "GETDEL k",
    [VERB_INCR] = "INCR k",
    [VERB_APPEND] = "APPEND k +",
    [VERB_EXPIRE] = "PEXPIREAT k n",
    [VERB_PERSIST] = "PERSIST k",
    [VERB_EXPIRETIME] = "PEXPIRETIME k",
    [VERB_HSET] = "HSET k f v",
    [VERB_HSET_ALL] = "HSET k 0 v 1 v 2 v",
    [VERB_HDEL] = "HDEL k f",
    [VERB_HINCRBY] = "HINCRBY k f 1",
    [VERB_HMGET] = "HMGET k 0 1 2",
    [VERB_MGET] = "MGET k",
    [VERB_EXISTS] = "EXISTS k",
    [VERB_MSET] = "MSET p",
    [VERB_MSETNX] = "MSETNX p",
    [VERB_DEL] = "DEL k",
    [VERB_RENAME] = "RENAME k",
    [VERB_KEYS] = "KEYS *",
    [VERB_DBSIZE] = "DBSIZE",
    [VERB_FLUSHDB] = "FLUSHDB",
    [VERB_FLUSHALL] = "FLUSHALL",
    [VERB_WATCH] = "WATCH k",
};

static const struct {
    const char *start;
    int status;
} ERRORS[] = {{"-WRONGTYPE", BATON_WRONG_TYPE},
              {"-ERR value is not an integer", BATON_TYPE_MISMATCH},
              {"-ERR hash value is not an integer", BATON_TYPE_MISMATCH},
              {"-ERR no such key", BATON_NO_SUCH_ROW},
              {"-OOM", BATON_DATA_MEMORY_FULL},
              {"-TRYAGAIN", BATON_LOCK_TIMEOUT},
              {"-EXECABORT", BATON_BUFFERS_FULL},
#define ERROR_ROW(name, code, kind, text) {"-ERR " text, code},
              BATON_STATUS_TABLE(ERROR_ROW)
#undef ERROR_ROW
};

struct command {
    struct tape arguments, word;
    unsigned count, next_value;
};

static void write_number(struct tape *tape, int64_t number)
{
    uint8_t digits[RESP_NUMBER_BYTES_MAX];
    tape_append(tape, resp_number_text(digits, number));
}

static void write_header(struct tape *tape, const char *type, size_t number)
{
    tape_append(tape, bytes_of_string(type));
    write_number(tape, (int64_t)number);
    tape_append(tape, bytes_of_string("\r\n"));
}

void resp_write_key(struct tape *tape, unsigned key)
{
    if (dataset.keys[key].tag) {
        tape_append(tape, bytes_of_string("{"));
        write_number(tape, dataset.keys[key].tag);
        tape_append(tape, bytes_of_string("}"));
    }
    tape_append(tape, bytes_of_string("k"));
    write_number(tape, dataset.keys[key].number);
}

static void end_word(struct command *command)
{
    write_header(&command->arguments, "$", tape_length(&command->word));
    tape_append(&command->arguments, tape_take_all(&command->word));
    tape_append(&command->arguments, bytes_of_string("\r\n"));
    command->count++;
}

static void add_value(struct command *command, const struct step *step)
{
    require(step->values && command->next_value < model_value_count(step));
    value_write(step->values[command->next_value++], &command->word);
    end_word(command);
}

static void add_words(struct command *command, struct bytes word, const struct step *step)
{
    switch (word.data[0]) {
    case 'k':
    case 'p':
        for (unsigned i = 0; i < step->key_count; i++) {
            resp_write_key(&command->word, step->keys[i]);
            end_word(command);
            if (word.data[0] == 'p')
                add_value(command, step);
        }
        return;
    case 'v':
        add_value(command, step);
        return;
    case 'n':
    case 'f':
        write_number(&command->word, word.data[0] == 'n' ? step->number : step->field);
        break;
    default:
        tape_append(&command->word, word);
    }
    end_word(command);
}

struct call *resp_call(struct client *client, const char *pattern, struct step *step, reply_handler *on_reply)
{
    static struct command command;
    command.count = command.next_value = 0;
    for (const char *word = pattern; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        add_words(&command, bytes_of(word, length), step ? step : &(struct step){0});
        word += length;
    }
    write_header(&client->socket->sent, "*", command.count);
    tape_append(&client->socket->sent, tape_take_all(&command.arguments));
    struct call *call = client_add_call(client, on_reply);
    call->step = step;
    world_narrate("client %u makes call %u: %s", client->number, call->id, pattern);
    for (unsigned i = 0; step && i < step->key_count && i < STEP_KEYS_MAX; i++)
        world_narrate("    on k%u", step->keys[i]);
    return call;
}

struct call *resp_call_step(struct client *client, struct step *step, reply_handler *on_reply)
{
    return resp_call(client, PATTERNS[step->verb], step, on_reply);
}

bool resp_select(struct client *client, unsigned database, reply_handler *on_reply)
{
    if (client->database == database)
        return false;
    char command[sizeof "SELECT 4294967295"];
    snprintf(command, sizeof command, "SELECT %u", database);
    client->last_select = resp_call(client, command, NULL, on_reply)->id;
    client->database = database;
    return true;
}

static size_t line_length(struct bytes bytes)
{
    const uint8_t *end = bytes.length ? memchr(bytes.data, '\n', bytes.length) : NULL;
    return end ? (size_t)(end + 1 - bytes.data) : 0;
}

static int64_t number_in_line(struct bytes line)
{
    return strtoll((const char *)line.data + 1, NULL, 10);
}

static struct bytes after(struct bytes bytes, size_t length)
{
    return bytes_of(bytes.data + length, bytes.length - length);
}

size_t resp_reply_length(struct bytes bytes)
{
    size_t length = line_length(bytes);
    if (length == 0 || !strchr("$*", bytes.data[0]) || number_in_line(bytes) < 0)
        return length;
    if (bytes.data[0] == '$') {
        length += (size_t)number_in_line(bytes) + strlen("\r\n");
        return length <= bytes.length ? length : 0;
    }
    for (int64_t left = number_in_line(bytes); left > 0; left--) {
        size_t element_length = resp_reply_length(after(bytes, length));
        if (element_length == 0)
            return 0;
        length += element_length;
    }
    return length;
}

static _Noreturn void fail_on(struct bytes reply)
{
    world_fail("a client did not expect the reply %.*s", (int)line_length(reply), (const char *)reply.data);
}

int64_t resp_take_header(struct bytes *reply, char type)
{
    if (reply->length == 0 || reply->data[0] != (uint8_t)type)
        fail_on(*reply);
    int64_t number = number_in_line(*reply);
    *reply = after(*reply, line_length(*reply));
    return number;
}

static struct bytes take_bulk(struct bytes *reply)
{
    int64_t length = resp_take_header(reply, '$');
    if (length < 0)
        return bytes_of(NULL, 0);
    struct bytes text = bytes_of(reply->data, (size_t)length);
    *reply = after(*reply, text.length + strlen("\r\n"));
    return text;
}

static struct value take_value(struct bytes *reply)
{
    struct bytes text = take_bulk(reply);
    return text.data ? value_read(text) : (struct value){0};
}

int resp_take_error(struct bytes *reply)
{
    for (size_t i = 0; i < COUNT_OF(ERRORS); i++) {
        if (strncmp((const char *)reply->data, ERRORS[i].start, strlen(ERRORS[i].start)) == 0) {
            resp_take_header(reply, '-');
            return ERRORS[i].status;
        }
    }
    fail_on(*reply);
}

/* The step has all keys of a range, in order. */
static void note_listed(struct step *step, struct bytes name)
{
    static struct tape expected;
    const uint8_t *letter = name.data ? memchr(name.data, 'k', name.length) : NULL;
    unsigned long index = letter ? strtoul((const char *)letter + 1, NULL, 10) : step->key_count;
    if (index < step->key_count)
        resp_write_key(&expected, step->keys[index]);
    if (index >= step->key_count || !bytes_equal(name, tape_take_all(&expected)))
        world_fail("KEYS lists %.*s, which nobody wrote", (int)name.length, (const char *)name.data);
    if (step->key_outcomes[index].number++)
        world_fail("KEYS lists %.*s twice", (int)name.length, (const char *)name.data);
}

static void take_key_outcomes(struct bytes *reply, struct step *step)
{
    struct bytes whole = *reply;
    int64_t count = resp_take_header(reply, '*');
    if (count < 0 || (step->verb == VERB_MGET && count != step->key_count))
        fail_on(whole);
    step->key_outcomes = world_allocate(step->key_count * sizeof *step->key_outcomes);
    for (int64_t i = 0; i < count; i++) {
        if (step->verb == VERB_MGET)
            step->key_outcomes[i].values[0] = take_value(reply);
        else
            note_listed(step, take_bulk(reply));
    }
}

struct outcome resp_take_outcome(struct bytes *reply, struct step *step)
{
    struct outcome outcome = {0};
    if (reply->data[0] != '-' && (step->verb == VERB_MGET || step->verb == VERB_KEYS)) {
        take_key_outcomes(reply, step);
        return outcome;
    }
    switch (reply->data[0]) {
    case '-':
        outcome.status = resp_take_error(reply);
        break;
    case ':':
        outcome.number = resp_take_header(reply, ':');
        break;
    case '$':
        if (!value_exists(outcome.values[0] = take_value(reply)))
            outcome.status = step->verb == VERB_INSERT ? BATON_ROW_EXISTS : BATON_NO_SUCH_ROW;
        break;
    case '*':
        if (number_in_line(*reply) > HASH_FIELDS)
            fail_on(*reply);
        for (int64_t i = 0, count = resp_take_header(reply, '*'); i < count; i++)
            outcome.values[i] = take_value(reply);
        break;
    default:
        resp_take_header(reply, '+');
    }
    return outcome;
}
