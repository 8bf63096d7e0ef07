/* Any bytes get a verdict and a response within the limit, and more bytes never change either. */
#include "protocol/http.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes whole = bytes_of(data, size), half = bytes_of(data, size / 2);

    enum http_verdict verdict = http_recognize(whole), early_verdict = http_recognize(half);
    require(early_verdict == HTTP_VERDICT_NEEDS_MORE || early_verdict == verdict);
    require(verdict != HTTP_VERDICT_NEEDS_MORE || size < HTTP_HEAD_BYTES_MAX);

    struct http_request request, early_request;
    if (!http_parse(whole, &request)) {
        require(size < HTTP_HEAD_BYTES_MAX);
        return 0;
    }
    require(!http_parse(half, &early_request) || early_request.route == request.route);

    struct buffer response = {0};
    http_respond(&response, request, size % 2 ? NULL : "loading\n", bytes_of_string("baton_rows 0\n"));
    require(response.length > 0 && response.data[response.length - 1] == '\n');
    buffer_free(&response);
    return 0;
}
