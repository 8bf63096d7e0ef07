#include "store/key_snapshot.h"

#include <stdlib.h>

#include "base/memory.h"
#include "store/key_hash.h"

struct key_note {
    struct key_entry entry;
    SLIST_ENTRY(key_note) link;
    bool was_present;
    uint8_t kind;
    uint8_t key[];
};

void key_snapshot_note(struct key_snapshot *snapshot, const struct key_name *name, struct key_state before)
{
    uint64_t position = key_hash_position(name->hash);
    if (name->table != snapshot->table || position < snapshot->position || position >= snapshot->until ||
        snapshot->has_lost_one || key_snapshot_has_note(snapshot, name))
        return;
    size_t size = sizeof(struct key_note) + name->key.length;
    snapshot->has_lost_one = !quota_take(snapshot->memory, size);
    if (snapshot->has_lost_one)
        return;
    struct key_note *note = memory_need(size);
    note->was_present =
        before.is_present && (before.deadline_ms == NO_DEADLINE || before.deadline_ms >= snapshot->now_ms);
    note->kind = before.kind;
    note->entry.name = key_name_copy(name, note->key);
    key_table_add(&snapshot->by_key, &note->entry);
    SLIST_INSERT_HEAD(&snapshot->notes, note, link);
}

bool key_snapshot_drain(struct key_snapshot *snapshot, size_t limit, key_note_visitor *visit, void *context)
{
    key_table_destroy(&snapshot->by_key);
    for (struct key_note *note; limit > 0 && (note = SLIST_FIRST(&snapshot->notes)); limit--) {
        if (note->was_present && visit)
            visit(context, note->entry.name.key, note->kind);
        SLIST_REMOVE_HEAD(&snapshot->notes, link);
        quota_give(snapshot->memory, sizeof *note + note->entry.name.key.length);
        free(note);
    }
    return !SLIST_EMPTY(&snapshot->notes);
}
