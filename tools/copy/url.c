#include "copy/url.h"

#include "config/text_file.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { REDIS_PORT = 6379 };

static bool decode(struct buffer *decoded, const char *start, const char *end)
{
    for (const char *at = start; at < end; at++) {
        uint8_t byte = (uint8_t)*at;
        if (byte == '%') {
            if (end - at < 3 || !isxdigit((uint8_t)at[1]) || !isxdigit((uint8_t)at[2]))
                return false;
            byte = (uint8_t)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        buffer_append_needed(decoded, bytes_of(&byte, 1));
    }
    return true;
}

/* A lone word is the password, as for redis-cli, unless a file has that. */
static bool parse_credentials(struct url *url, const char *start, const char *end, bool has_password_file)
{
    const char *colon = memchr(start, ':', (size_t)(end - start));
    if (!colon)
        return decode(has_password_file ? &url->user : &url->password, start, end);
    return decode(&url->user, start, colon) && decode(&url->password, colon + 1, end);
}

/* These return the end of what they read, or NULL. */
static const char *parse_host(struct url *url, const char *text)
{
    bool is_bracketed = *text == '[';
    text += is_bracketed;
    size_t length = strcspn(text, is_bracketed ? "]" : ":/?#");
    if (length == 0 || length >= sizeof url->host || (is_bracketed && text[length] != ']'))
        return NULL;
    memcpy(url->host, text, length);
    return text + length + is_bracketed;
}

static const char *parse_number(const char *text, int64_t min, int64_t max, int64_t *number)
{
    char *end;
    *number = strtoll(text, &end, 10);
    return isdigit((uint8_t)*text) && *number >= min && *number <= max ? end : NULL;
}

static bool parse_place(struct url *url, const char *text, struct failure *failure)
{
    int64_t port = REDIS_PORT;
    if (!(text = parse_host(url, text)))
        return failure_set(failure, "%s names no host. An IPv6 address goes in brackets: redis://[::1]:6379",
                           url->side);
    if (*text == ':' && !(text = parse_number(text + 1, 1, UINT16_MAX, &port)))
        return failure_set(failure, "%s's port must be a number from 1 to 65535", url->side);
    if (*text == '/' && *++text)
        text = parse_number(text, 0, INT32_MAX, &url->database);
    if (!text || *text)
        return failure_set(failure, "only a database's number may follow %s's host and port, as in /0",
                           url->side);
    url->port = (int)port;
    snprintf(url->label, sizeof url->label, strchr(url->host, ':') ? "%s ([%s]:%d)" : "%s (%s:%d)", url->side,
             url->host, url->port);
    return true;
}

static bool read_password(struct url *url, const char *path, struct failure *failure)
{
    if (url->password.length)
        return failure_set(failure, "%s has both a password and a password file; give only one", url->side);
    struct failure cause;
    char *password = text_file_read_password(path, &cause);
    if (!password)
        return failure_set(failure, "%s's password file: %s", url->side, cause.message);
    buffer_append_needed(&url->password, bytes_of_string(password));
    free(password);
    return true;
}

bool url_parse(struct url *url, const char *side, char *text, const char *password_file,
               struct failure *failure)
{
    static const char PLAIN[] = "redis://", SECURE[] = "rediss://";
    *url = (struct url){.side = side, .database = URL_ALL_DATABASES};
    url->is_tls = strncasecmp(text, SECURE, strlen(SECURE)) == 0;
    if (!url->is_tls && strncasecmp(text, PLAIN, strlen(PLAIN)) != 0)
        return failure_set(
            failure,
            "%s must start with redis:// or rediss://, as in redis://127.0.0.1:6379. To copy an "
            "RDB file, start a redis-server on it",
            side);
    text += strlen(url->is_tls ? SECURE : PLAIN);

    char *at = strrchr(text, '@');
    if (at) {
        if (!parse_credentials(url, text, at, password_file))
            return failure_set(failure, "write a %% in %s's user or password as %%25", side);
        memset(text, '*', (size_t)(at - text));
        text = at + 1;
    }
    return parse_place(url, text, failure) && (!password_file || read_password(url, password_file, failure));
}

void url_free(struct url *url)
{
    buffer_free(&url->user);
    buffer_free(&url->password);
}
