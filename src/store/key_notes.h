/* What some keys held when a listing began, noted as each is first changed. The listing takes a noted key
 * from here instead of from the index, so writers need not wait for it. Only the partition's owner. */
#pragma once

#include "base/quota.h"
#include "store/row.h"

enum key_content { KEY_HOLDS_NOTHING, KEY_HOLDS_A_STRING, KEY_HOLDS_A_HASH };

struct key_note;

/* With its quota set and the rest zero, it is empty. */
struct key_notes {
    struct quota *memory;
    struct key_note *first;
    bool has_lost_one; /* for lack of memory */
};

static inline enum key_content key_content_of(const struct row *row)
{
    if (!row)
        return KEY_HOLDS_NOTHING;
    return row->kind == ROW_STRING ? KEY_HOLDS_A_STRING : KEY_HOLDS_A_HASH;
}

/* Does nothing if the key has a note already. */
void key_notes_add(struct key_notes *notes, struct bytes key, enum key_content content);
bool key_notes_has(const struct key_notes *notes, struct bytes key);

/* Visits and removes up to `limit` notes. True if some are left. */
typedef void key_note_visitor(void *context, struct bytes key, enum key_content content);
bool key_notes_drain(struct key_notes *notes, size_t limit, key_note_visitor *visit, void *context);
