/* What the pops of lists and of sorted sets have in common: each takes from the first of its keys that is
 * there.
 *
 * Both functions open that key in `access`, and return MULTI_POP_FOUND. Anything else is for the command to
 * return: they have written its error or its null. */
#pragma once

#include "commands/access.h"

enum { MULTI_POP_FOUND = -5 };

/* For `BLPOP key... timeout`, whose first key is open. */
int multi_pop_find_by_last_timeout(struct access *access, const struct call *call, enum row_kind kind,
                                   struct buffer *reply);

/* For `[B]LMPOP [timeout] numkeys key... END [COUNT count]`. */
struct multi_pop {
    enum row_kind kind;
    const char *ends[2]; /* the words for END */
    /* What it asks for. */
    unsigned end;
    size_t count;
};

int multi_pop_find(struct access *access, const struct call *call, struct multi_pop *request,
                   struct buffer *reply);
