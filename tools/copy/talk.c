#include "copy/talk.h"

#include <stdlib.h>

#define BUFFER_BYTES (64 * KIB)
#define WHOLE_STRING_BYTES_MAX (512 * MIB)
#define LINE_END WORD("\r\n")

static bool fail(struct talk *talk, const char *what, const char *cause)
{
    talk->is_broken = true;
    return halt_set(talk->halt, EXIT_FAILED, "%s %s: %s", what, talk->url->label, cause);
}

static bool lose(struct talk *talk)
{
    return fail(talk, "lost the connection to", talk->transport.cause.message);
}

static struct token misunderstand(struct talk *talk)
{
    fail(talk, "can't understand", "its reply is not what Redis would give");
    return (struct token){.text = WORD("")};
}

static bool log_in(struct talk *talk)
{
    const struct url *url = talk->url;
    struct bytes user = buffer_bytes(&url->user), password = buffer_bytes(&url->password);
    /* Before Redis 6, AUTH takes no user. */
    bool has_user = user.length && !bytes_equal(user, WORD("default"));
    struct token reply = has_user          ? talk_call(talk, WORDS(WORD("AUTH"), user, password))
                         : password.length ? talk_call(talk, WORDS(WORD("AUTH"), password))
                                           : talk_call(talk, WORDS(WORD("PING")));
    if (token_starts_with(reply, "NOAUTH"))
        halt_set(talk->halt, EXIT_WRONG_CALL, "%s needs a password; give it with --%s-password-file FILE",
                 url->label, strcmp(url->side, "TO") == 0 ? "to" : "from");
    /* The server's own words may quote the password. */
    else if (reply.type == TOKEN_ERROR && (has_user || password.length) && !token_is_fatal(reply))
        halt_set(talk->halt, EXIT_WRONG_CALL, "%s refuses that user or password, or needs none", url->label);
    talk_expect(talk, reply, TOKEN_STATUS);
    return !talk->is_broken;
}

bool talk_open(struct talk *talk, const struct url *url, const struct transport_options *options,
               struct halt *halt)
{
    *talk = (struct talk){.url = url, .halt = halt};
    buffer_need(&talk->input, BUFFER_BYTES);
    int status = transport_open(&talk->transport, url, options);
    if (status == BATON_BAD_CALL)
        halt_set(halt, EXIT_WRONG_CALL, "%s", talk->transport.cause.message);
    return status == BATON_OK ? log_in(talk) : fail(talk, "can't reach", talk->transport.cause.message);
}

void talk_close(struct talk *talk)
{
    transport_close(&talk->transport);
    buffer_free(&talk->output);
    buffer_free(&talk->input);
    *talk = (struct talk){.url = talk->url, .halt = talk->halt, .is_broken = true};
}

struct bytes talk_decimal(char room[static TALK_DECIMAL_BYTES], int64_t number)
{
    char *end = room + TALK_DECIMAL_BYTES, *start = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--start = '-';
    return bytes_of(start, (size_t)(end - start));
}

void talk_encode_header(struct buffer *buffer, char type, uint64_t size)
{
    buffer_need(buffer, TALK_DECIMAL_BYTES);
    buffer->data[buffer->length++] = (uint8_t)type;
    buffer_append(buffer, DECIMAL((int64_t)size));
    buffer_append(buffer, LINE_END);
}

void talk_encode_word(struct buffer *buffer, struct bytes word)
{
    buffer_need(buffer, 2 * TALK_DECIMAL_BYTES + word.length);
    talk_encode_header(buffer, '$', word.length);
    buffer_append(buffer, word);
    buffer_append(buffer, LINE_END);
}

static void flush(struct talk *talk)
{
    if (!talk->is_broken && !transport_write(&talk->transport, buffer_bytes(&talk->output)))
        lose(talk);
    buffer_clear(&talk->output);
}

void talk_flush_if_full(struct talk *talk)
{
    if (talk->output.length >= BUFFER_BYTES / 4)
        flush(talk);
}

void talk_send(struct talk *talk, const struct bytes *words, size_t count)
{
    talk_encode_header(&talk->output, '*', count);
    for (size_t i = 0; i < count; i++)
        talk_encode_word(&talk->output, words[i]);
    talk_flush_if_full(talk);
}

static size_t at_hand(const struct talk *talk)
{
    return talk->input.length - talk->read_at;
}

/* Waits until `size` bytes are at hand. */
static bool gather(struct talk *talk, size_t size)
{
    struct buffer *input = &talk->input;
    if (talk->is_broken || at_hand(talk) >= size)
        return !talk->is_broken;
    flush(talk);
    input->length = at_hand(talk);
    memmove(input->data, input->data + talk->read_at, input->length);
    talk->read_at = 0;
    buffer_need(input, size - input->length);
    while (input->length < size && !talk->is_broken) {
        size_t count =
            transport_read(&talk->transport, input->data + input->length, input->capacity - input->length);
        if (count == 0)
            lose(talk);
        input->length += count;
    }
    return !talk->is_broken;
}

static uint8_t *consume(struct talk *talk, size_t size)
{
    talk->read_at += size;
    talk->taken_bytes += size;
    return talk->input.data + talk->read_at - size;
}

/* The bytes at hand that a line's end follows, which becomes a NUL. */
static struct bytes consume_text(struct talk *talk, size_t length)
{
    uint8_t *text = consume(talk, length + LINE_END.length);
    if (!bytes_equal(bytes_of(text + length, LINE_END.length), LINE_END))
        return misunderstand(talk).text;
    text[length] = '\0';
    return bytes_of(text, length);
}

struct bytes talk_piece(struct talk *talk)
{
    if (talk->unread_bytes > LINE_END.length && gather(talk, 1)) {
        size_t size = MIN(at_hand(talk), talk->unread_bytes - LINE_END.length);
        talk->unread_bytes -= size;
        return bytes_of(consume(talk, size), size);
    }
    if (talk->unread_bytes > 0 && gather(talk, LINE_END.length))
        consume_text(talk, 0);
    talk->unread_bytes = 0;
    return WORD("");
}

/* Waits for the line, and leaves it at hand. */
static enum resp_element_type await_line(struct talk *talk, struct resp_element *line)
{
    enum resp_element_type type = RESP_ELEMENT_INCOMPLETE;
    for (size_t wanted = 1; type == RESP_ELEMENT_INCOMPLETE && gather(talk, wanted);
         wanted = at_hand(talk) + 1)
        type = resp_element_parse_line(bytes_of(talk->input.data + talk->read_at, at_hand(talk)),
                                       BUFFER_BYTES, INT64_MAX / 16, line);
    return type;
}

struct token talk_next(struct talk *talk)
{
    while (talk->unread_bytes > 0)
        talk_piece(talk);
    struct resp_element line = {0};
    enum resp_element_type type = await_line(talk, &line);
    if (type == RESP_ELEMENT_INCOMPLETE || type == RESP_ELEMENT_MALFORMED)
        return misunderstand(talk);
    consume(talk, 1);
    struct token token = {(enum token_type)type, line.size, consume_text(talk, line.text.length)};
    if (token.type == TOKEN_INTEGER) {
        char *end;
        token.number = strtoll((const char *)token.text.data, &end, 10);
        if (*end || token.text.length == 0)
            return misunderstand(talk);
    }
    if (token.type == TOKEN_STRING)
        talk->unread_bytes = (uint64_t)token.number + LINE_END.length;
    return token;
}

struct token talk_take(struct talk *talk)
{
    struct token token = talk_next(talk);
    if (token.type != TOKEN_STRING)
        return token;
    if ((uint64_t)token.number > WHOLE_STRING_BYTES_MAX || !gather(talk, talk->unread_bytes))
        return misunderstand(talk);
    talk->unread_bytes = 0;
    token.text = consume_text(talk, (size_t)token.number);
    return token;
}

void talk_skip(struct talk *talk, struct token token)
{
    for (uint64_t due = token.type == TOKEN_ARRAY ? (uint64_t)token.number : 0; due && !talk->is_broken;
         due--) {
        struct token member = talk_next(talk);
        due += member.type == TOKEN_ARRAY ? (uint64_t)member.number : 0;
    }
}

struct token talk_call(struct talk *talk, const struct bytes *words, size_t count)
{
    talk_send(talk, words, count);
    return talk_take(talk);
}

struct token talk_expect(struct talk *talk, struct token token, enum token_type type)
{
    if (token.type == type)
        return token;
    if (token.type == TOKEN_ERROR)
        fail(talk, "got an error from", (const char *)token.text.data);
    return misunderstand(talk);
}

struct bytes talk_take_string(struct talk *talk)
{
    return talk_expect(talk, talk_take(talk), TOKEN_STRING).text;
}

int64_t talk_take_integer(struct talk *talk)
{
    return talk_expect(talk, talk_next(talk), TOKEN_INTEGER).number;
}

int64_t talk_take_array(struct talk *talk)
{
    return talk_expect(talk, talk_next(talk), TOKEN_ARRAY).number;
}

bool talk_has_input(struct talk *talk)
{
    return !talk->is_broken && (at_hand(talk) > talk->unread_bytes || transport_has_input(&talk->transport));
}

bool token_starts_with(struct token token, const char *opening)
{
    return strncmp((const char *)token.text.data, opening, strlen(opening)) == 0;
}

bool token_is_fatal(struct token error)
{
    static const char *const OPENINGS[] = {"OOM",
                                           "ERR no room for redo",
                                           "MISCONF",
                                           "LOADING",
                                           "BUSY ",
                                           "READONLY",
                                           "MASTERDOWN",
                                           "CLUSTERDOWN",
                                           "MOVED ",
                                           "ASK ",
                                           "NOREPLICAS",
                                           "NOAUTH",
                                           "DENIED",
                                           "ERR max number of clients",
                                           "ERR Protocol error"};
    for (size_t i = 0; i < COUNT_OF(OPENINGS); i++)
        if (token_starts_with(error, OPENINGS[i]))
            return true;
    return false;
}
