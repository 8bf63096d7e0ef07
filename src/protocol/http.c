#include "protocol/http.h"

struct response {
    const char *path; /* that selects it, if any does */
    const char *status;
    const char *body;
};

static const struct response RESPONSES[HTTP_ROUTE_COUNT] = {
    [HTTP_ROUTE_METRICS] = {"/metrics", "200 OK", NULL},
    [HTTP_ROUTE_HEALTH] = {"/health", "200 OK", "ok\n"},
    [HTTP_ROUTE_READY] = {"/ready", "200 OK", "ready\n"},
    [HTTP_ROUTE_PRIMARY] = {"/primary", "200 OK", "primary\n"},
    [HTTP_ROUTE_MALFORMED] = {NULL, "400 Bad Request", "the request line is not METHOD PATH HTTP/1.x\n"},
    [HTTP_ROUTE_UNKNOWN_PATH] = {NULL, "404 Not Found",
                                 "baton serves /metrics, /health, /ready and /primary\n"},
    [HTTP_ROUTE_WRONG_METHOD] = {NULL, "405 Method Not Allowed", "baton's HTTP is read-only: use GET\n"},
    [HTTP_ROUTE_TOO_LARGE] = {NULL, "431 Request Header Fields Too Large",
                              "the request's head is too long\n"},
};

/* No Redis command has one of these names, so the first word settles the matter. */
static const char *const HTTP_ONLY_METHODS[] = {"HEAD ",    "POST ",  "PUT ",   "DELETE ",
                                                "OPTIONS ", "PATCH ", "TRACE ", "CONNECT "};

struct request_line {
    struct bytes method, target, version;
};

static bool starts_with(struct bytes text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text.length >= length && memcmp(text.data, prefix, length) == 0;
}

static bool equals(struct bytes text, const char *word)
{
    return bytes_equal(text, bytes_of_string(word));
}

static bool contains(struct bytes text, const char *part)
{
    return text.length > 0 && memmem(text.data, text.length, part, strlen(part));
}

/* Takes what comes before the separator, or all, off the front of `rest`. */
static struct bytes take_until(struct bytes *rest, char separator)
{
    struct bytes taken = *rest;
    const uint8_t *found = taken.length ? memchr(taken.data, separator, taken.length) : NULL;
    if (found) {
        taken.length = (size_t)(found - taken.data);
        *rest = bytes_of(found + 1, rest->length - taken.length - 1);
    } else {
        rest->length = 0;
    }
    return taken;
}

static struct request_line split_request_line(struct bytes head)
{
    struct bytes rest = take_until(&head, '\n');
    struct request_line line;
    line.method = take_until(&rest, ' ');
    line.target = take_until(&rest, ' ');
    line.version = take_until(&rest, '\r');
    return line;
}

static struct bytes within_limit(struct bytes input)
{
    return bytes_of(input.data, MIN(input.length, HTTP_HEAD_BYTES_MAX));
}

enum http_verdict http_recognize(struct bytes input)
{
    struct bytes head = within_limit(input);
    if (starts_with(head, "*"))
        return HTTP_VERDICT_NO;
    for (size_t i = 0; i < COUNT_OF(HTTP_ONLY_METHODS); i++)
        if (starts_with(head, HTTP_ONLY_METHODS[i]))
            return HTTP_VERDICT_YES;

    if (!contains(head, "\n")) {
        if (head.length < HTTP_HEAD_BYTES_MAX)
            return HTTP_VERDICT_NEEDS_MORE;
        return starts_with(head, "GET /") ? HTTP_VERDICT_YES : HTTP_VERDICT_NO;
    }

    /* Redis's GET takes one argument, so a version after it can only be HTTP's. */
    struct request_line line = split_request_line(head);
    bool is_http = equals(line.method, "GET") && starts_with(line.version, "HTTP/");
    return is_http ? HTTP_VERDICT_YES : HTTP_VERDICT_NO;
}

static enum http_route route_of(struct request_line line)
{
    if (!equals(line.version, "HTTP/1.1") && !equals(line.version, "HTTP/1.0"))
        return HTTP_ROUTE_MALFORMED;
    if (!equals(line.method, "GET") && !equals(line.method, "HEAD"))
        return HTTP_ROUTE_WRONG_METHOD;

    struct bytes path = take_until(&line.target, '?');
    for (enum http_route route = 0; route < HTTP_ROUTE_COUNT; route++)
        if (RESPONSES[route].path && equals(path, RESPONSES[route].path))
            return route;
    return HTTP_ROUTE_UNKNOWN_PATH;
}

bool http_parse(struct bytes input, struct http_request *request)
{
    struct bytes head = within_limit(input);
    bool is_whole = contains(head, "\n\r\n") || contains(head, "\n\n");
    if (!is_whole && head.length < HTTP_HEAD_BYTES_MAX)
        return false;

    struct request_line line = split_request_line(head);
    request->route = is_whole ? route_of(line) : HTTP_ROUTE_TOO_LARGE;
    request->omits_body = equals(line.method, "HEAD");
    return true;
}

void http_respond(struct buffer *output, struct http_request request, const char *why_not,
                  struct bytes metrics)
{
    require(request.route < HTTP_ROUTE_COUNT);

    const struct response denial = {NULL, "503 Service Unavailable", why_not};
    const struct response *response =
        (request.route == HTTP_ROUTE_READY || request.route == HTTP_ROUTE_PRIMARY) && why_not
            ? &denial
            : &RESPONSES[request.route];
    struct bytes body = response->body ? bytes_of_string(response->body) : metrics;

    buffer_printf(output,
                  "HTTP/1.1 %s\r\n"
                  "Content-Type: text/plain; %scharset=utf-8\r\n"
                  "Content-Length: %zu\r\n"
                  "Allow: GET, HEAD\r\n"
                  "Cache-Control: no-store\r\n"
                  "Connection: close\r\n\r\n",
                  response->status, response->body ? "" : "version=0.0.4; ", body.length);
    if (!request.omits_body)
        buffer_append(output, body);
}
