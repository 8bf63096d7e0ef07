/* Pipelined commands and their replies, in RESP2, on one connection.
 *
 * A reply is never built in memory. It is read as tokens, and a string in pieces, so any size passes through
 * a small buffer. A connection that fails sets its halt and is *broken*: it then takes commands and drops
 * them, and gives only TOKEN_NONE. */
#pragma once

#include "common/resp_element.h"
#include "copy/transport.h"

struct resp_client {
    const struct url *url;
    struct halt *halt;
    struct transport transport;
    bool is_broken;
    struct buffer output, input;
    size_t read_at;        /* in `input` */
    uint64_t unread_bytes; /* of the current string, with its line's end */
    uint64_t taken_bytes;  /* of all replies so far */
};

/* Connects and logs in. Close it after a failure too. */
bool resp_client_open(struct resp_client *client, const struct url *url,
                      const struct transport_options *options, struct halt *halt);
void resp_client_close(struct resp_client *client);

/* Words of a command. A number lives to the end of the block. */
#define WORD(literal) bytes_of(literal, sizeof(literal) - 1)
#define DECIMAL(number) resp_client_decimal((char[RESP_CLIENT_DECIMAL_BYTES]){0}, number)
#define WORDS(...) \
    (const struct bytes[]){__VA_ARGS__}, sizeof((const struct bytes[]){__VA_ARGS__}) / sizeof(struct bytes)

enum { RESP_CLIENT_DECIMAL_BYTES = 24 };

struct bytes resp_client_decimal(char room[static RESP_CLIENT_DECIMAL_BYTES], int64_t number);

/* Commands leave when enough have gathered, or when a reply is awaited. */
void resp_client_send(struct resp_client *client, const struct bytes *words, size_t count);
/* The same in steps: a header of '*' and a count, and then each word, whole or as a header of '$' and bytes.
 */
void resp_client_encode_header(struct buffer *buffer, char type, uint64_t size);
void resp_client_encode_word(struct buffer *buffer, struct bytes word);
void resp_client_flush_if_full(struct resp_client *client);

enum token_type {
    TOKEN_NONE = RESP_ELEMENT_INCOMPLETE,
    TOKEN_NULL = RESP_ELEMENT_NULL,
    TOKEN_STATUS = RESP_ELEMENT_STATUS,
    TOKEN_ERROR = RESP_ELEMENT_ERROR,
    TOKEN_INTEGER = RESP_ELEMENT_INTEGER,
    TOKEN_STRING = RESP_ELEMENT_BULK,
    TOKEN_ARRAY = RESP_ELEMENT_ARRAY /* its members are the tokens that follow */
};

struct token {
    enum token_type type;
    int64_t number;    /* an integer, or the length of a string or an array */
    struct bytes text; /* until the next read; a NUL follows it */
};

/* Leaves a string's bytes to resp_client_piece(), or to be passed over by the next call. */
struct token resp_client_next(struct resp_client *client);
/* Empty at the string's end. */
struct bytes resp_client_piece(struct resp_client *client);
/* As resp_client_next(), but a string comes whole. For names and other short texts. */
struct token resp_client_take(struct resp_client *client);
/* Passes over the members of `token`, if it is an array. */
void resp_client_skip(struct resp_client *client, struct token token);
/* Sends a command and takes the first token of its reply. No other reply may be due. */
struct token resp_client_call(struct resp_client *client, const struct bytes *words, size_t count);

/* If the token is of another type, the connection breaks, and an empty token is returned. */
struct token resp_client_expect(struct resp_client *client, struct token token, enum token_type type);
struct bytes resp_client_take_string(struct resp_client *client);
int64_t resp_client_take_integer(struct resp_client *client);
/* The length of an array. */
int64_t resp_client_take_array(struct resp_client *client);

bool resp_client_has_input(struct resp_client *client);

/* Of a token with a text. */
bool token_starts_with(struct token token, const char *opening);
/* Whether an error is about the server as a whole, so that the next key would get it too. */
bool token_is_fatal(struct token error);
