#include "store/key_notes.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"
#include "base/require.h"

struct key_note {
    UT_hash_handle hh;
    enum key_content content;
    uint8_t key[];
};

bool key_notes_has(const struct key_notes *notes, struct bytes key)
{
    struct key_note *note;
    HASH_FIND(hh, notes->first, key.data, key.length, note);
    return note;
}

void key_notes_add(struct key_notes *notes, struct bytes key, enum key_content content)
{
    if (notes->has_lost_one || key_notes_has(notes, key))
        return;
    size_t size = sizeof(struct key_note) + key.length;
    notes->has_lost_one = !quota_take(notes->memory, size);
    if (notes->has_lost_one)
        return;
    struct key_note *note = memory_need(size);
    note->content = content;
    bytes_copy(note->key, key);
    HASH_ADD(hh, notes->first, key, key.length, note);
}

bool key_notes_drain(struct key_notes *notes, size_t limit, key_note_visitor *visit, void *context)
{
    for (; notes->first && limit > 0; limit--) {
        struct key_note *note = notes->first;
        visit(context, bytes_of(note->key, note->hh.keylen), note->content);
        quota_give(notes->memory, sizeof *note + note->hh.keylen);
        HASH_DEL(notes->first, note);
        require(notes->first != note);
        free(note);
    }
    return notes->first;
}
