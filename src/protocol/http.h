/* As much HTTP/1.x as a scraper or a probe needs: one GET or HEAD, one response, and then the node closes the
 * connection. So nothing that follows a request's head is ever read as a command. Any thread. */
#pragma once

#include "base/buffer.h"

enum { HTTP_HEAD_BYTES_MAX = 8 << 10 };

enum http_verdict { HTTP_VERDICT_NO, HTTP_VERDICT_YES, HTTP_VERDICT_NEEDS_MORE };

/* What a request asks for, or why it is refused. */
enum http_route {
    HTTP_ROUTE_METRICS,
    HTTP_ROUTE_HEALTH,
    HTTP_ROUTE_READY,
    HTTP_ROUTE_PRIMARY,
    HTTP_ROUTE_MALFORMED,
    HTTP_ROUTE_UNKNOWN_PATH,
    HTTP_ROUTE_WRONG_METHOD,
    HTTP_ROUTE_TOO_LARGE,
    HTTP_ROUTE_COUNT
};

struct http_request {
    enum http_route route;
    bool omits_body; /* the method is HEAD */
};

/* Whether a connection that begins with these bytes speaks HTTP, rather than Redis's inline commands. It
 * never asks for more than HTTP_HEAD_BYTES_MAX. */
enum http_verdict http_recognize(struct bytes input);

/* False until the input holds a whole head, or HTTP_HEAD_BYTES_MAX. */
bool http_parse(struct bytes input, struct http_request *request);

/* The whole response. `metrics` is used for that route only. `why_not` is a line that denies the route's
 * question, or NULL. */
void http_respond(struct buffer *output, struct http_request request, const char *why_not,
                  struct bytes metrics);
