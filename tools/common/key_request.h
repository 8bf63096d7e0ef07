/* One operation on a key of `kv`, at whichever node of a sharded cluster has the key. The main thread only.
 */
#pragma once

#include "base/bytes.h"
#include "common/target.h"

struct key_request {
    enum { KEY_GET, KEY_PUT, KEY_DELETE } kind;
    struct bytes key, value;
};

/* Returns as target_connect() does. After EXIT_OK, the outcome is the connection's baton_last_result(). */
int key_request_run(const struct key_request *request, const struct target *target,
                    baton_connection **connection);
