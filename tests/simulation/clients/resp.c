#include "resp.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/require.h"
#include "dataset.h"
#include "protocol/resp_number.h"
#include "resp_collections.h"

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
    [VERB_MOVE] = "MOVE a d",
    [VERB_COPY] = "COPY k DB d REPLACE",
    [VERB_SWAPDB] = "SWAPDB o d",
    [VERB_PUBLISH] = "PUBLISH f v",
    [VERB_HSET_MEMBERS] = "HSET k h",
    [VERB_HDEL_MEMBERS] = "HDEL k e",
    [VERB_HGETALL] = "HGETALL k",
    [VERB_LPUSH] = "LPUSH k e",
    [VERB_RPUSH] = "RPUSH k e",
    [VERB_LPOP] = "LPOP k c",
    [VERB_RPOP] = "RPOP k c",
    [VERB_LTRIM] = "LTRIM k f c",
    [VERB_LSET] = "LSET k c v",
    [VERB_LINSERT] = "LINSERT k BEFORE v v",
    [VERB_LREM] = "LREM k 0 v",
    [VERB_LLEN] = "LLEN k",
    [VERB_LRANGE] = "LRANGE k 0 -1",
    [VERB_LMOVE] = "LMOVE k LEFT RIGHT",
    [VERB_BLMOVE] = "BLMOVE k LEFT RIGHT t",
    [VERB_BLPOP] = "BLPOP k t",
    [VERB_SADD] = "SADD k e",
    [VERB_SREM] = "SREM k e",
    [VERB_SCARD] = "SCARD k",
    [VERB_SMEMBERS] = "SMEMBERS k",
    [VERB_SMOVE] = "SMOVE k v",
    [VERB_SUNIONSTORE] = "SUNIONSTORE k",
    [VERB_ZADD] = "ZADD k z",
    [VERB_ZREM] = "ZREM k e",
    [VERB_ZINCRBY] = "ZINCRBY k 1 v",
    [VERB_ZPOPMIN] = "ZPOPMIN k c",
    [VERB_ZRANGE] = "ZRANGE k 0 -1 WITHSCORES",
    [VERB_ZUNIONSTORE] = "ZUNIONSTORE a q r AGGREGATE MAX",
    [VERB_BZPOPMIN] = "BZPOPMIN k t",
    [VERB_XADD] = "XADD k 0-* F v",
    [VERB_XDEL] = "XDEL k i",
    [VERB_XTRIM] = "XTRIM k MAXLEN c",
    [VERB_XRANGE] = "XRANGE k - +",
    [VERB_XREAD] = "XREAD COUNT c BLOCK m STREAMS k i",
    [VERB_XINFO_STREAM] = "XINFO STREAM k",
    [VERB_XGROUP_CREATE] = "XGROUP CREATE k G 0 MKSTREAM",
    [VERB_XINFO_GROUPS] = "XINFO GROUPS k",
    [VERB_XREADGROUP] = "XREADGROUP GROUP G C COUNT c BLOCK m STREAMS k >",
    [VERB_XACK] = "XACK k G i",
    [VERB_XPENDING] = "XPENDING k G - + 1000000",
};

/* Each command's arguments come after their count. */
static const char SCRIPT[] = "local replies, at = {}, 1 "
                             "while ARGV[at] do "
                             "  replies[#replies + 1] = redis.pcall(unpack(ARGV, at + 1, at + ARGV[at])) "
                             "  at = at + ARGV[at] + 1 "
                             "end "
                             "return replies";

static const struct {
    const char *start;
    int status;
} ERRORS[] = {{"-WRONGTYPE", BATON_WRONG_TYPE},
              {"-ERR value is not an integer", BATON_TYPE_MISMATCH},
              {"-ERR hash value is not an integer", BATON_TYPE_MISMATCH},
              {"-ERR no such key", BATON_NO_SUCH_ROW},
              {"-ERR index out of range", BATON_NO_SUCH_ROW},
              {"-BUSYGROUP", BATON_ROW_EXISTS},
              {"-NOGROUP", NO_STREAM_GROUP},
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

static void add_text(struct command *command, const char *text)
{
    tape_append(&command->word, bytes_of_string(text));
    end_word(command);
}

static void add_number(struct command *command, int64_t number)
{
    write_number(&command->word, number);
    end_word(command);
}

static void add_value(struct command *command, const struct step *step)
{
    require(step->values && command->next_value < step->value_count);
    value_write(step->values[command->next_value++], &command->word);
    end_word(command);
}

static void add_keys(struct command *command, const struct step *step, char letter)
{
    for (unsigned i = letter == 'r'; i < (letter == 'a' ? 1 : step->key_count); i++) {
        resp_write_key(&command->word, step->keys[i]);
        end_word(command);
        if (letter == 'p')
            add_value(command, step);
    }
}

static void add_elements(struct command *command, const struct step *step, char letter)
{
    for (unsigned i = 0; i < step->value_count; i++) {
        if (letter == 'z')
            add_number(command, model_element(step, i).number);
        add_value(command, step);
        if (letter == 'h')
            add_number(command, model_element(step, i).number);
    }
}

static void write_argument(struct tape *word, const struct step *step, char letter)
{
    if (letter == 'o' || letter == 'd') {
        write_number(word, dataset.keys[step->keys[letter == 'd']].database);
    } else if (letter == 't' || letter == 'm') {
        write_number(word, step->timeout_ms);
        tape_append(word, bytes_of_string(letter == 't' ? "e-3" : ""));
    } else if (letter == 'n' || letter == 'i') {
        tape_append(word, bytes_of_string(letter == 'i' ? "0-" : ""));
        write_number(word, step->number);
    } else {
        write_number(word, letter == 'f' ? step->field : letter == 'c' ? step->count : step->key_count - 1);
    }
}

static void add_words(struct command *command, struct bytes word, const struct step *step)
{
    char letter = (char)word.data[0];
    if (!step || !islower(letter)) {
        tape_append(&command->word, word);
        end_word(command);
    } else if (strchr("karp", letter)) {
        add_keys(command, step, letter);
    } else if (strchr("ehz", letter)) {
        add_elements(command, step, letter);
    } else if (letter == 'v') {
        add_value(command, step);
    } else {
        write_argument(&command->word, step, letter);
        end_word(command);
    }
}

static void add_pattern(struct command *command, const char *pattern, const struct step *step)
{
    command->next_value = 0;
    for (const char *word = pattern; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        add_words(command, bytes_of(word, length), step);
        word += length;
    }
}

static void narrate(const struct client_call *call, const char *pattern, const struct step *step)
{
    world_narrate("client %u makes call %u: %s", call->client->number, call->id, pattern);
    for (unsigned i = 0; step && i < step->key_count && i < STEP_KEYS_MAX; i++)
        world_narrate("    on k%u", step->keys[i]);
}

static struct client_call *send_command(struct client *client, struct command *command,
                                        reply_handler *on_reply)
{
    write_header(&client->socket->sent, "*", command->count);
    tape_append(&client->socket->sent, tape_take_all(&command->arguments));
    command->count = 0;
    return client_add_call(client, on_reply);
}

struct client_call *resp_call(struct client *client, const char *pattern, struct step *step,
                              reply_handler *on_reply)
{
    static struct command command;
    add_pattern(&command, pattern, step);
    struct client_call *call = send_command(client, &command, on_reply);
    call->step = step;
    narrate(call, pattern, step);
    return call;
}

struct client_call *resp_call_step(struct client *client, struct step *step, reply_handler *on_reply)
{
    return resp_call(client, PATTERNS[step->verb], step, on_reply);
}

struct client_call *resp_call_script(struct client *client, struct step **steps, unsigned count,
                                     reply_handler *on_reply)
{
    static struct command script, inner;
    add_text(&script, "EVAL");
    add_text(&script, SCRIPT);
    add_number(&script, 0);
    for (unsigned i = 0; i < count; i++, inner.count = 0) {
        add_pattern(&inner, PATTERNS[steps[i]->verb], steps[i]);
        add_number(&script, inner.count);
        tape_append(&script.arguments, tape_take_all(&inner.arguments));
        script.count += inner.count;
    }
    struct client_call *call = send_command(client, &script, on_reply);
    narrate(call, "EVAL, with these:", NULL);
    for (unsigned i = 0; i < count; i++)
        narrate(call, PATTERNS[steps[i]->verb], steps[i]);
    return call;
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

void resp_skip(struct bytes *reply)
{
    *reply = after(*reply, resp_reply_length(*reply));
}

struct bytes resp_take_bulk(struct bytes *reply)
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
    struct bytes text = resp_take_bulk(reply);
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

unsigned resp_key_number(struct bytes name)
{
    const uint8_t *letter = name.data ? memchr(name.data, 'k', name.length) : NULL;
    return letter ? (unsigned)strtoul((const char *)letter + 1, NULL, 10) : KEYS_MAX;
}

static bool has_name(unsigned key, struct bytes name)
{
    static struct tape expected;
    resp_write_key(&expected, key);
    return bytes_equal(name, tape_take_all(&expected));
}

unsigned resp_find_key(const unsigned *keys, unsigned count, struct bytes name)
{
    unsigned index = 0;
    while (index < count && !has_name(keys[index], name))
        index++;
    return index;
}

bool resp_hand_over_message(struct client *client, struct bytes push)
{
    if (push.data[0] != '*' || resp_take_header(&push, '*') < 1)
        return false;
    struct bytes kind = resp_take_bulk(&push), pattern = bytes_of_string("");
    if (bytes_equal(kind, bytes_of_string("pmessage")))
        pattern = resp_take_bulk(&push);
    else if (!bytes_equal(kind, bytes_of_string("message")))
        return false;
    struct bytes channel = resp_take_bulk(&push);
    client->on_message(client, pattern, channel, resp_take_bulk(&push));
    return true;
}

/* The step has all keys of a range, in order. */
static void note_listed(struct step *step, struct bytes name)
{
    unsigned index = resp_key_number(name);
    if (index >= step->key_count || !has_name(step->keys[index], name))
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
            note_listed(step, resp_take_bulk(reply));
    }
}

struct outcome resp_take_outcome(struct bytes *reply, struct step *step)
{
    struct outcome outcome = {0};
    if (reply->data[0] != '-' && (step->verb == VERB_MGET || step->verb == VERB_KEYS)) {
        take_key_outcomes(reply, step);
        return outcome;
    }
    if (strchr("$*", reply->data[0]) && step->verb >= FIRST_COLLECTION_VERB) {
        if (number_in_line(*reply) >= 0)
            return resp_collections_take(reply, step);
        resp_skip(reply);
        return (struct outcome){.status = BATON_NO_SUCH_ROW};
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
