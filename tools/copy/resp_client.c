#include "copy/resp_client.h"

#include <stdlib.h>

#define BUFFER_BYTES (64 * KIB)
#define WHOLE_STRING_BYTES_MAX (512 * MIB)
#define LINE_END WORD("\r\n")

static bool fail(struct resp_client *client, const char *what, const char *cause)
{
    client->is_broken = true;
    return halt_set(client->halt, EXIT_FAILED, "%s %s: %s", what, client->url->label, cause);
}

static bool fail_on_loss(struct resp_client *client)
{
    return fail(client, "lost the connection to", client->transport.cause.message);
}

static struct token fail_on_bad_reply(struct resp_client *client)
{
    fail(client, "can't understand", "its reply is not what Redis would give");
    return (struct token){.text = WORD("")};
}

static bool log_in(struct resp_client *client)
{
    const struct url *url = client->url;
    struct bytes user = buffer_bytes(&url->user), password = buffer_bytes(&url->password);
    /* Before Redis 6, AUTH takes no user. */
    bool has_user = user.length && !bytes_equal(user, WORD("default"));
    struct token reply = has_user          ? resp_client_call(client, WORDS(WORD("AUTH"), user, password))
                         : password.length ? resp_client_call(client, WORDS(WORD("AUTH"), password))
                                           : resp_client_call(client, WORDS(WORD("PING")));
    if (token_starts_with(reply, "NOAUTH"))
        halt_set(client->halt, EXIT_WRONG_CALL, "%s needs a password; give it with --%s-password-file FILE",
                 url->label, strcmp(url->side, "TO") == 0 ? "to" : "from");
    /* The server's own words may quote the password. */
    else if (reply.type == TOKEN_ERROR && (has_user || password.length) && !token_is_fatal(reply))
        halt_set(client->halt, EXIT_WRONG_CALL, "%s refuses that user or password, or needs none",
                 url->label);
    resp_client_expect(client, reply, TOKEN_STATUS);
    return !client->is_broken;
}

bool resp_client_open(struct resp_client *client, const struct url *url,
                      const struct transport_options *options, struct halt *halt)
{
    *client = (struct resp_client){.url = url, .halt = halt};
    buffer_need(&client->input, BUFFER_BYTES);
    int status = transport_open(&client->transport, url, options);
    if (status == BATON_BAD_CALL)
        halt_set(halt, EXIT_WRONG_CALL, "%s", client->transport.cause.message);
    return status == BATON_OK ? log_in(client) : fail(client, "can't reach", client->transport.cause.message);
}

void resp_client_close(struct resp_client *client)
{
    transport_close(&client->transport);
    buffer_free(&client->output);
    buffer_free(&client->input);
    *client = (struct resp_client){.url = client->url, .halt = client->halt, .is_broken = true};
}

struct bytes resp_client_decimal(char room[static RESP_CLIENT_DECIMAL_BYTES], int64_t number)
{
    char *end = room + RESP_CLIENT_DECIMAL_BYTES, *start = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--start = '-';
    return bytes_of(start, (size_t)(end - start));
}

void resp_client_encode_header(struct buffer *buffer, char type, uint64_t size)
{
    buffer_need(buffer, RESP_CLIENT_DECIMAL_BYTES);
    buffer->data[buffer->length++] = (uint8_t)type;
    buffer_append(buffer, DECIMAL((int64_t)size));
    buffer_append(buffer, LINE_END);
}

void resp_client_encode_word(struct buffer *buffer, struct bytes word)
{
    buffer_need(buffer, 2 * RESP_CLIENT_DECIMAL_BYTES + word.length);
    resp_client_encode_header(buffer, '$', word.length);
    buffer_append(buffer, word);
    buffer_append(buffer, LINE_END);
}

static void flush(struct resp_client *client)
{
    if (!client->is_broken && !transport_write(&client->transport, buffer_bytes(&client->output)))
        fail_on_loss(client);
    buffer_clear(&client->output);
}

void resp_client_flush_if_full(struct resp_client *client)
{
    if (client->output.length >= BUFFER_BYTES / 4)
        flush(client);
}

void resp_client_send(struct resp_client *client, const struct bytes *words, size_t count)
{
    resp_client_encode_header(&client->output, '*', count);
    for (size_t i = 0; i < count; i++)
        resp_client_encode_word(&client->output, words[i]);
    resp_client_flush_if_full(client);
}

static size_t at_hand(const struct resp_client *client)
{
    return client->input.length - client->read_at;
}

/* Waits until `size` bytes are at hand. */
static bool gather(struct resp_client *client, size_t size)
{
    struct buffer *input = &client->input;
    if (client->is_broken || at_hand(client) >= size)
        return !client->is_broken;
    flush(client);
    input->length = at_hand(client);
    memmove(input->data, input->data + client->read_at, input->length);
    client->read_at = 0;
    buffer_need(input, size - input->length);
    while (input->length < size && !client->is_broken) {
        size_t count =
            transport_read(&client->transport, input->data + input->length, input->capacity - input->length);
        if (count == 0)
            fail_on_loss(client);
        input->length += count;
    }
    return !client->is_broken;
}

static uint8_t *consume(struct resp_client *client, size_t size)
{
    client->read_at += size;
    client->taken_bytes += size;
    return client->input.data + client->read_at - size;
}

/* The bytes at hand that a line's end follows, which becomes a NUL. */
static struct bytes consume_text(struct resp_client *client, size_t length)
{
    uint8_t *text = consume(client, length + LINE_END.length);
    if (!bytes_equal(bytes_of(text + length, LINE_END.length), LINE_END))
        return fail_on_bad_reply(client).text;
    text[length] = '\0';
    return bytes_of(text, length);
}

struct bytes resp_client_piece(struct resp_client *client)
{
    if (client->unread_bytes > LINE_END.length && gather(client, 1)) {
        size_t size = MIN(at_hand(client), client->unread_bytes - LINE_END.length);
        client->unread_bytes -= size;
        return bytes_of(consume(client, size), size);
    }
    if (client->unread_bytes > 0 && gather(client, LINE_END.length))
        consume_text(client, 0);
    client->unread_bytes = 0;
    return WORD("");
}

/* Waits for the line, and leaves it at hand. */
static enum resp_element_type await_line(struct resp_client *client, struct resp_element *line)
{
    enum resp_element_type type = RESP_ELEMENT_INCOMPLETE;
    for (size_t wanted = 1; type == RESP_ELEMENT_INCOMPLETE && gather(client, wanted);
         wanted = at_hand(client) + 1)
        type = resp_element_parse_line(bytes_of(client->input.data + client->read_at, at_hand(client)),
                                       BUFFER_BYTES, INT64_MAX / 16, line);
    return type;
}

struct token resp_client_next(struct resp_client *client)
{
    while (client->unread_bytes > 0)
        resp_client_piece(client);
    struct resp_element line = {0};
    enum resp_element_type type = await_line(client, &line);
    if (type == RESP_ELEMENT_INCOMPLETE || type == RESP_ELEMENT_MALFORMED)
        return fail_on_bad_reply(client);
    consume(client, 1);
    int64_t length = type == RESP_ELEMENT_BULK ? line.bulk_bytes : line.members;
    struct token token = {(enum token_type)type, length, consume_text(client, line.text.length)};
    if (token.type == TOKEN_INTEGER) {
        char *end;
        token.number = strtoll((const char *)token.text.data, &end, 10);
        if (*end || token.text.length == 0)
            return fail_on_bad_reply(client);
    }
    if (token.type == TOKEN_STRING)
        client->unread_bytes = (uint64_t)token.number + LINE_END.length;
    return token;
}

struct token resp_client_take(struct resp_client *client)
{
    struct token token = resp_client_next(client);
    if (token.type != TOKEN_STRING)
        return token;
    if ((uint64_t)token.number > WHOLE_STRING_BYTES_MAX || !gather(client, client->unread_bytes))
        return fail_on_bad_reply(client);
    client->unread_bytes = 0;
    token.text = consume_text(client, (size_t)token.number);
    return token;
}

void resp_client_skip(struct resp_client *client, struct token token)
{
    for (uint64_t due = token.type == TOKEN_ARRAY ? (uint64_t)token.number : 0; due && !client->is_broken;
         due--) {
        struct token member = resp_client_next(client);
        due += member.type == TOKEN_ARRAY ? (uint64_t)member.number : 0;
    }
}

struct token resp_client_call(struct resp_client *client, const struct bytes *words, size_t count)
{
    resp_client_send(client, words, count);
    return resp_client_take(client);
}

struct token resp_client_expect(struct resp_client *client, struct token token, enum token_type type)
{
    if (token.type == type)
        return token;
    if (token.type == TOKEN_ERROR)
        fail(client, "got an error from", (const char *)token.text.data);
    return fail_on_bad_reply(client);
}

struct bytes resp_client_take_string(struct resp_client *client)
{
    return resp_client_expect(client, resp_client_take(client), TOKEN_STRING).text;
}

int64_t resp_client_take_integer(struct resp_client *client)
{
    return resp_client_expect(client, resp_client_next(client), TOKEN_INTEGER).number;
}

int64_t resp_client_take_array(struct resp_client *client)
{
    return resp_client_expect(client, resp_client_next(client), TOKEN_ARRAY).number;
}

bool resp_client_has_input(struct resp_client *client)
{
    return !client->is_broken &&
           (at_hand(client) > client->unread_bytes || transport_has_input(&client->transport));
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
