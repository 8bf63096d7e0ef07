/* The outcome of an operation. The codes below 6000 are NDB's; 6000-6999 belong to interpreted programs;
 * those from 7000 are baton's own. */
#ifndef BATON_STATUS_H
#define BATON_STATUS_H

enum baton_status_class {
    BATON_CLASS_SUCCESS,
    BATON_CLASS_PERMANENT, /* give up */
    BATON_CLASS_TEMPORARY, /* nothing changed: try the whole transaction again */
    BATON_CLASS_UNKNOWN    /* it may have happened: check before trying again */
};

/* X(name, code, class, text) */
/* clang-format off */
#define BATON_STATUS_TABLE(X) \
    X(OK, 0, SUCCESS, "success") \
    X(TOO_MANY_OPERATIONS, 233, TEMPORARY, "too many operations are waiting or held in transactions") \
    X(TRANSACTION_ABORTED, 237, TEMPORARY, "the transaction was rolled back before its commit") \
    X(TABLE_CHANGED, 241, PERMANENT, "the table was dropped or replaced") \
    X(TOO_MANY_SCANS, 245, TEMPORARY, "too many scans are open") \
    X(LOCK_TIMEOUT, 266, TEMPORARY, "a lock wait was a deadlock, or passed TransactionDeadlockDetectionTimeout") \
    X(SCAN_TIMEOUT, 296, TEMPORARY, "the scan was left idle for too long") \
    X(REDO_FULL, 410, TEMPORARY, "no room for redo: the disk under DataDir is full") \
    X(NO_SUCH_ROW, 626, PERMANENT, "no such row") \
    X(ROW_EXISTS, 630, PERMANENT, "the key exists") \
    X(TABLE_EXISTS, 721, PERMANENT, "the name is taken") \
    X(NO_SUCH_TABLE, 723, PERMANENT, "no such table") \
    X(DATA_MEMORY_FULL, 827, PERMANENT, "DataMemory is full") \
    X(NULL_NOT_ALLOWED, 840, PERMANENT, "NULL in a column that is NOT NULL") \
    X(NULL_ARITHMETIC, 878, PERMANENT, "the program did arithmetic on NULL") \
    X(STEP_LIMIT, 886, PERMANENT, "the program passed its step limit") \
    X(DIVISION_BY_ZERO, 887, PERMANENT, "the program divided by zero") \
    X(DUPLICATE, 893, PERMANENT, "another row has these values in a unique index") \
    X(BUFFERS_FULL, 1218, TEMPORARY, "the node has no buffer memory for this request") \
    X(TOO_MANY_TRANSACTIONS, 4006, TEMPORARY, "too many transactions are open") \
    X(CONNECTION_LOST, 4008, UNKNOWN, "the connection to the node was lost") \
    X(UNREACHABLE, 4009, UNKNOWN, "the node can't be reached") \
    X(TIMED_OUT, 4012, UNKNOWN, "the node did not answer in time") \
    X(BAD_REQUEST, 7000, PERMANENT, "the request is malformed") \
    X(TOO_LARGE, 7001, PERMANENT, "past a limit: a key is at most 64 KiB, a value 64 MiB, a transaction a million parts") \
    X(ACCESS_DENIED, 7002, PERMANENT, "the password is missing or wrong") \
    X(WRONG_VERSION, 7003, PERMANENT, "the node does not speak this version of the protocol") \
    X(WRONG_TYPE, 7004, PERMANENT, "the key holds another kind of value") \
    X(LOADING, 7005, TEMPORARY, "the node is still loading its data") \
    X(TOO_MANY_CLIENTS, 7006, TEMPORARY, "the node has reached MaxClients") \
    X(REDO_TOO_LARGE, 7007, PERMANENT, "the transaction's redo exceeds a quarter of RedoLogSize, or scripts have used up their reserve of at most 64 MiB") \
    X(REFUSED, 7008, PERMANENT, "the node refused the request") \
    X(BUSY, 7009, TEMPORARY, "the node can't do that now") \
    X(CLIENT_OUT_OF_MEMORY, 7010, TEMPORARY, "the client is out of memory") \
    X(BAD_CALL, 7011, PERMANENT, "libbaton was called with a wrong argument, or from a callback") \
    X(NO_PERMISSION, 7012, PERMANENT, "the user has no right to that") \
    X(TLS_REQUIRED, 7013, PERMANENT, "the node takes only TLS from other machines") \
    X(TLS_FAILED, 7014, PERMANENT, "the TLS handshake failed") \
    X(FILES_LOST, 7020, TEMPORARY, "DataDir or one of its files was moved or removed: see the node's log") \
    X(NOT_PRIMARY, 7021, TEMPORARY, "the node is not the primary of its group") \
    X(TOO_FEW_COPIES, 7022, TEMPORARY, "fewer than MinInSync nodes are in sync") \
    X(OTHER_GROUP, 7023, PERMANENT, "the cluster is sharded, and another group has that key, or the tables") \
    X(TYPE_MISMATCH, 7100, PERMANENT, "the value is not of the column's type") \
    X(OUT_OF_RANGE, 7101, PERMANENT, "the value is out of range") \
    X(NO_SUCH_COLUMN, 7102, PERMANENT, "no such column") \
    X(NO_SUCH_INDEX, 7103, PERMANENT, "no such index") \
    X(BAD_SCHEMA, 7104, PERMANENT, "the definition of the table or index is not valid") \
    X(BAD_PROGRAM, 7105, PERMANENT, "the program is not valid") \
    X(TOO_MANY_TABLES, 7106, PERMANENT, "past a limit: a node has at most 256 tables, a table 16 indexes") \
    X(BAD_REPLY, 7107, UNKNOWN, "the reply is not of the form that was asked for") \
    X(KEY_COLUMN, 7108, PERMANENT, "a column of the primary key can't be changed") \
    X(SCAN_CLOSED, 7109, PERMANENT, "the scan was closed before its batch was ready") \
    X(CHANGES_LOST, 7110, PERMANENT, "the node no longer has the changes from that epoch") \
    X(TOO_MANY_GROUPS, 7111, PERMANENT, "the groups of an aggregate take too much memory") \
    X(BAD_EXPRESSION, 7112, PERMANENT, "the expression is not valid")
/* clang-format on */

enum baton_status {
#define BATON_STATUS_ENUMERATOR(name, code, kind, text) BATON_##name = (code),
    BATON_STATUS_TABLE(BATON_STATUS_ENUMERATOR)
#undef BATON_STATUS_ENUMERATOR
        BATON_PROGRAM_ERROR_FIRST = 6000,
    BATON_PROGRAM_ERROR_LAST = 6999
};

static inline const char *baton_status_text(int status)
{
    switch (status) {
#define BATON_STATUS_CASE(name, code, kind, text) \
    case code:                                    \
        return text;
        BATON_STATUS_TABLE(BATON_STATUS_CASE)
#undef BATON_STATUS_CASE
    default:
        return status >= BATON_PROGRAM_ERROR_FIRST && status <= BATON_PROGRAM_ERROR_LAST
                   ? "the program aborted the operation"
                   : "unknown status";
    }
}

static inline enum baton_status_class baton_status_class_of(int status)
{
#define BATON_STATUS_TEST(name, code, kind, text) \
    if (status == (code))                         \
        return BATON_CLASS_##kind;
    BATON_STATUS_TABLE(BATON_STATUS_TEST)
#undef BATON_STATUS_TEST
    return BATON_CLASS_PERMANENT;
}

#endif
