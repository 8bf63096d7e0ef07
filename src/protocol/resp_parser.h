/* Cuts a connection's bytes into Redis requests, which may be split at any byte. It allocates nothing, and
 * remembers how far it has checked an unfinished request, so trickling one in costs no more than sending it
 * whole. One thread at a time. */
#pragma once

#include "protocol/resp_arguments.h"

enum { RESP_LEADING_ARGUMENTS = 3 };

/* All zeros is the state between two requests. */
struct resp_parser {
    uint32_t checked_bytes;
    uint32_t checked_count; /* the whole arguments among them */
};

struct resp_request {
    size_t size;                                  /* of the request in the input */
    uint32_t count;                               /* of the arguments; the first is the command's name */
    struct bytes arguments;                       /* all of them: see resp_arguments.h */
    struct bytes leading[RESP_LEADING_ARGUMENTS]; /* the first ones, as far as `count` goes */
    const char *error;                            /* for RESP_MALFORMED */
    char error_text[32];                          /* where `error` points if it quotes the input */
};

enum resp_outcome {
    RESP_REQUEST,
    RESP_INLINE,     /* only `size` is set: give that line to resp_inline_translate() */
    RESP_BLANK,      /* `size` bytes that ask for nothing */
    RESP_INCOMPLETE, /* call again with more bytes, which may have moved; `size` is the least needed, or 0 */
    RESP_MALFORMED,  /* answer "ERR Protocol error: " and `error`, then close */
    RESP_HTTP        /* the line belongs to an HTTP request: nothing from here on may run */
};

/* `input` starts where a request starts. A client that isn't `trusted` is held to the size of a login. */
enum resp_outcome resp_parser_next(struct resp_parser *parser, struct bytes input, bool trusted,
                                   struct resp_request *request);

/* What is left to parse of a request whose count and name are known. */
struct resp_repeat {
    size_t size;
    struct bytes key;
    struct bytes rest; /* the arguments after the key */
};

/* The quick way through a request that has the same `opening` as one before: the bytes up to its second
 * argument, of `count`. False unless it has that, is short, and has come whole. */
bool resp_parser_repeat(struct bytes input, struct bytes opening, uint32_t count, struct resp_repeat *repeat);

/* For a RESP_REQUEST that must wait: when it is offered again, it isn't checked again. */
static inline void resp_parser_put_back(struct resp_parser *parser, const struct resp_request *request)
{
    *parser = (struct resp_parser){(uint32_t)request->size, request->count};
}

/* The arguments that follow the leading one at `index`. */
static inline struct bytes resp_request_after(const struct resp_request *request, size_t index)
{
    const uint8_t *start = request->leading[index].data + request->leading[index].length + 2;
    return bytes_of(start, (size_t)(request->arguments.data + request->arguments.length - start));
}

/* Makes a request of `count` arguments that have been checked before. */
static inline void resp_request_init(struct resp_request *request, struct bytes arguments, uint32_t count)
{
    request->arguments = arguments;
    request->count = count;
    for (size_t i = 0; i < MIN(count, RESP_LEADING_ARGUMENTS); i++)
        request->leading[i] = resp_arguments_take(&arguments);
}
