/* libbaton's change events: the committed changes to a table, in commit order.
 * docs/reference/change-events.md is the guide.
 *
 * A watch belongs to its connection's thread, and all calls that reach the node block. Close it before its
 * connection. */
#ifndef BATON_WATCH_H
#define BATON_WATCH_H

#include <baton/table.h>
#include <baton/wire_watch.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct baton_watch baton_watch;

enum { BATON_WATCH_FROM_NOW = 0 };

/* Only the library makes one. It and all that it points to are valid until the watch's next call. */
typedef struct baton_change {
    uint64_t epoch;
    enum baton_change_kind kind;
    bool ends_epoch;          /* the table has no more changes in it, so no transaction is half shown */
    const baton_table *table; /* with the name and the columns that it has now */
    const baton_value *row;   /* a value for each column. In a delete, all but the key's are NULL */
} baton_change;

/* Begins with the first change of that epoch. BATON_WATCH_FROM_NOW gives every write that is acknowledged
 * after this call returns. On failure `*watch` is NULL. */
BATON_API int baton_watch_open(baton_connection *connection, const char *table, uint64_t from_epoch,
                               baton_watch **watch);
/* Goes on exactly at a place that baton_watch_place() gave, whatever the table is called by now. */
BATON_API int baton_watch_resume(baton_connection *connection, const baton_place *place, baton_watch **watch);

/* Gives the next change. `wait_ms`, which may be 0 or BATON_FOREVER, is how long to wait once all changes on
 * the node's disk have been given. After any error the watch is where it was.
 *
 *   BATON_NO_SUCH_ROW     there was no change in that time
 *   BATON_CHANGES_LOST    the watch has fallen too far behind
 *   BATON_NO_SUCH_TABLE   the table was dropped */
BATON_API int baton_watch_next(baton_watch *watch, int wait_ms, const baton_change **change);

/* Just after the last change given. It moves on while the table is quiet too. */
BATON_API baton_place baton_watch_place(const baton_watch *watch);
/* Valid until the watch's next call. */
BATON_API const baton_table *baton_watch_table(const baton_watch *watch);

/* Takes NULL. */
BATON_API void baton_watch_close(baton_watch *watch);

#ifdef __cplusplus
}
#endif

#endif
