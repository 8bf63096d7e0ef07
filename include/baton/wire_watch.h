/* The bodies of a WATCH request and its reply. docs/reference/change-events.md has the rules. */
#ifndef BATON_WIRE_WATCH_H
#define BATON_WIRE_WATCH_H

#include <baton/wire.h>

enum { BATON_WATCHES_MAX = 32, BATON_WATCH_WAIT_MS_MAX = 1000 };

/* A point among the changes to one table. Keep it whole: only `epoch` means something to a client. */
typedef struct baton_place {
    uint64_t epoch;   /* all changes of earlier epochs lie before it */
    uint64_t passed;  /* and this many of that epoch */
    uint64_t redo[3]; /* where that epoch lies, and in which directory's redo */
    uint64_t table;   /* an id that the table keeps for life; 0 in a request that begins a watch */
} baton_place;

enum baton_change_kind { BATON_CHANGE_PUT = 1, BATON_CHANGE_DELETE = 2 };

enum baton_wire_watch_flag {
    BATON_WIRE_WATCH_ENDS = 1 /* the node forgets the watch, and the reply is empty */
};

/* The value of a request. To begin, all of `place` is 0 but for `epoch`, in which 0 means now. */
struct baton_wire_watch {
    baton_place place;
    uint64_t watch;    /* from the last reply, or 0 */
    uint32_t known_id; /* of the schema that the client has, or 0 */
    uint16_t wait_ms;  /* for a change, if there is none yet */
    uint16_t flags;
};

/* A reply. The table's schema follows, unless the client has it, and then the changes. */
struct baton_wire_changes {
    baton_place next; /* for the next request */
    uint64_t watch;
    uint32_t schema_length;
    uint32_t is_caught_up; /* the disk had no later change */
};

/* A row follows, as in a batch. That of a delete has no value. */
struct baton_wire_change {
    baton_place after; /* with the change's epoch */
    uint32_t kind;
    uint32_t ends_epoch;
};

static_assert(sizeof(struct baton_wire_watch) == 64, "a watch request has no padding");
static_assert(sizeof(struct baton_wire_changes) == 64, "a watch reply has no padding");
static_assert(sizeof(struct baton_wire_change) == 56, "a change has no padding");

#endif
