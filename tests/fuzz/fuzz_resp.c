/* Any bytes parse the same whether they arrive whole or in pieces, and every accepted request can be walked.
 */
#include <stdlib.h>

#include "baton/wire.h"
#include "protocol/resp_glob.h"
#include "protocol/resp_inline.h"
#include "protocol/resp_number.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static enum resp_outcome parse_in_pieces(struct bytes input, size_t step, bool trusted,
                                         struct resp_request *request)
{
    struct resp_parser parser = {0};
    for (size_t length = step;; length += step) {
        struct bytes received = bytes_of(input.data, MIN(length, input.length));
        enum resp_outcome outcome = resp_parser_next(&parser, received, trusted, request);
        if (outcome != RESP_INCOMPLETE || length >= input.length)
            return outcome;
    }
}

static void walk(const struct resp_request *request)
{
    struct bytes arguments = request->arguments;
    for (uint32_t i = 0; i < request->count; i++) {
        struct bytes argument = resp_arguments_take(&arguments);
        require(i >= RESP_LEADING_ARGUMENTS || bytes_equal(argument, request->leading[i]));

        int64_t number;
        uint8_t text[RESP_NUMBER_BYTES_MAX];
        if (resp_number_parse(argument, &number))
            require(bytes_equal(argument, resp_number_text(text, number)));
    }
    require(arguments.length == 0);
    if (request->count >= 2 && request->leading[1].length <= BATON_KEY_BYTES_MAX)
        resp_glob_matches(request->leading[0], request->leading[1]);
}

static void check_repeat(struct bytes input, const struct resp_request *model)
{
    struct bytes opening = bytes_of(input.data, (size_t)(resp_request_after(model, 0).data - input.data));
    struct bytes next = bytes_of(input.data + model->size, input.length - model->size);
    struct resp_repeat repeat;
    if (model->count < 2 || !resp_parser_repeat(next, opening, model->count, &repeat))
        return;
    struct resp_request request;
    require(parse_in_pieces(next, 1, true, &request) == RESP_REQUEST);
    require(request.size == repeat.size && request.count == model->count);
    require(bytes_equal(request.leading[0], model->leading[0]) &&
            bytes_equal(request.leading[1], repeat.key));
    require(bytes_equal(resp_request_after(&request, 1), repeat.rest));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    bool trusted = data[0] & 1;
    size_t step = 1 + data[0] / 16;
    struct buffer scratch = {0};

    for (struct bytes input = bytes_of(data + 1, size - 1);;) {
        struct resp_request whole;
        struct resp_request pieced;
        enum resp_outcome outcome = parse_in_pieces(input, size, trusted, &whole);
        require(parse_in_pieces(input, step, trusted, &pieced) == outcome);
        if (outcome == RESP_REQUEST) {
            walk(&pieced);
            check_repeat(input, &whole);
        }
        if (outcome == RESP_INLINE)
            outcome = resp_inline_translate(bytes_of(input.data, whole.size), &scratch, &whole);
        if (outcome == RESP_REQUEST)
            walk(&whole);
        else if (outcome != RESP_BLANK)
            break;
        require(whole.size == pieced.size && whole.size > 0 && whole.size <= input.length);
        input = bytes_of(input.data + whole.size, input.length - whole.size);
    }
    buffer_free(&scratch);
    return 0;
}
