/* The names by which errors are counted: the first word of a RESP error, or a native status's name. The list
 * is fixed, so no script can make it grow. Any thread. */
#pragma once

#include <baton/status.h>

#include "base/bytes.h"

/* OTHER stands for the words that scripts make up, and for the codes of interpreted programs. */
// clang-format off
#define RESP_ERROR_NAMES(X) \
    X(OTHER) X(ERR) X(BUSYGROUP) X(CLUSTERDOWN) X(CROSSSLOT) X(EXECABORT) X(MOVED) X(NOAUTH) X(NOGROUP) \
    X(NOPERM) X(NOPROTO) X(NOREPLICAS) X(NOSCRIPT) X(NOTBUSY) X(OOM) X(READONLY) X(TRYAGAIN) X(UNBLOCKED) \
    X(UNKILLABLE) X(WRONGPASS) X(WRONGTYPE)
// clang-format on

enum error_name {
#define RESP_ERROR_ENUMERATOR(name) ERROR_NAME_##name,
#define STATUS_ERROR_ENUMERATOR(name, code, kind, text) ERROR_NAME_##name,
    RESP_ERROR_NAMES(RESP_ERROR_ENUMERATOR) BATON_STATUS_TABLE(STATUS_ERROR_ENUMERATOR)
#undef RESP_ERROR_ENUMERATOR
#undef STATUS_ERROR_ENUMERATOR
        ERROR_NAME_COUNT
};

extern const char *const ERROR_NAMES[ERROR_NAME_COUNT];

/* The reply starts with its minus sign. */
enum error_name error_name_of_reply(struct bytes reply);
enum error_name error_name_of_status(int status);
