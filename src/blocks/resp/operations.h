/* The operations behind Redis's commands: rows of the table in blocks/operation.h.
 *
 * For a command on one key, the request's value is the arguments after the key, as they arrived, and
 * `argument` is how many they are. The handler reads them, so recv needs to know nothing about a command but
 * its arity. */
#pragma once

#define RESP_WRITES_FIELDS (OPERATION_WRITES | OPERATION_CHANGES_FIELDS)
#define RESP_FREES (OPERATION_WRITES | OPERATION_FREES)

/* X(name, handler, traits) */
#define RESP_OPERATIONS(X)                                               \
    X(GET, strings_get, OPERATION_IS_SHAREABLE)                          \
    X(STRLEN, strings_strlen, OPERATION_IS_SHAREABLE)                    \
    X(SET, strings_set, OPERATION_WRITES)                                \
    X(SETEX, strings_setex, OPERATION_WRITES)                            \
    X(SETNX, strings_setnx, OPERATION_WRITES)                            \
    X(GETSET, strings_getset, OPERATION_WRITES)                          \
    X(GETEX, strings_getex, RESP_FREES)                                  \
    X(GETDEL, strings_getdel, RESP_FREES)                                \
    X(APPEND, strings_append, OPERATION_WRITES)                          \
    X(INCREMENT, strings_increment, OPERATION_WRITES)                    \
    X(MGET, strings_mget, OPERATION_READS)                               \
    X(MSET, strings_mset, OPERATION_WRITES)                              \
    X(EXPIRE, deadlines_expire, RESP_FREES)                              \
    X(PERSIST, deadlines_persist, RESP_FREES)                            \
    X(TTL, deadlines_ttl, OPERATION_IS_SHAREABLE)                        \
    X(DEL, keys_del, RESP_FREES)                                         \
    X(EXISTS, keys_exists, OPERATION_IS_SHAREABLE)                       \
    X(TYPE, keys_type, OPERATION_IS_SHAREABLE)                           \
    X(RENAME_FROM, keys_rename_from, RESP_FREES | OPERATION_MOVES_A_ROW) \
    X(RENAME_TO, keys_rename_to, OPERATION_WRITES)                       \
    X(WATCH, keys_watch, OPERATION_READS)                                \
    X(CHECK_WATCH, keys_check_watch, OPERATION_READS)                    \
    X(COUNT_KEYS, keyspace_count, OPERATION_ON_PARTITION)                \
    X(LIST_KEYS, keyspace_list, OPERATION_ON_PARTITION)                  \
    X(FLUSH, keyspace_flush, OPERATION_ON_PARTITION | RESP_FREES)        \
    X(HGET, hashes_hget, OPERATION_IS_SHAREABLE)                         \
    X(HMGET, hashes_hmget, OPERATION_IS_SHAREABLE)                       \
    X(HGETALL, hashes_hgetall, OPERATION_IS_SHAREABLE)                   \
    X(HLEN, hashes_hlen, OPERATION_IS_SHAREABLE)                         \
    X(HEXISTS, hashes_hexists, OPERATION_IS_SHAREABLE)                   \
    X(HSET, hashes_hset, RESP_WRITES_FIELDS)                             \
    X(HSETNX, hashes_hsetnx, RESP_WRITES_FIELDS)                         \
    X(HINCRBY, hashes_hincrby, RESP_WRITES_FIELDS)                       \
    X(HDEL, hashes_hdel, RESP_FREES | OPERATION_CHANGES_FIELDS)

/* A request's `options` tell apart the commands that share an operation. */
enum resp_option {
    /* SETEX, EXPIRE and TTL. Without these, a time is in seconds from now. */
    RESP_TIME_IN_MS = 1 << 0,
    RESP_TIME_IS_ABSOLUTE = 1 << 1,
    /* INCREMENT */
    RESP_SUBTRACTS = 1 << 2,
    /* DEL and EXISTS add to their command's count in place of a reply. MSET writes only while that is 0. */
    RESP_USES_COUNT = 1 << 3,
    /* HGETALL */
    RESP_WITH_NAMES = 1 << 4,
    RESP_WITH_VALUES = 1 << 5,
    /* HSET, as HMSET */
    RESP_ANSWERS_OK = 1 << 6,
    /* LIST_KEYS */
    RESP_WITH_STRINGS = 1 << 7,
    RESP_WITH_HASHES = 1 << 8,
    /* RENAME_FROM, when the key is renamed to itself */
    RESP_STAYS = 1 << 9,
};
