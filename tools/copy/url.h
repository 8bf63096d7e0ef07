/* redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], and rediss:// for TLS. */
#pragma once

#include "base/buffer.h"
#include "base/failure.h"

enum { URL_ALL_DATABASES = -1 };

struct url {
    const char *side; /* "FROM" or "TO" */
    bool is_tls;
    char host[256];
    int port;
    struct buffer user, password;
    int64_t database;
    char label[288]; /* for messages: "FROM (cache:6379)" */
};

/* `password_file` may be NULL. It blots the credentials out of `text`, so that ps(1) no longer shows them. A
 * failure quotes nothing, since any part of a mistyped address may be the password. */
bool url_parse(struct url *url, const char *side, char *text, const char *password_file,
               struct failure *failure);
void url_free(struct url *url);
