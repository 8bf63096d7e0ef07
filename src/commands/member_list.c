#include "commands/member_list.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "commands/hash_edit.h"
#include "commands/hash_kinds.h"
#include "commands/score_ranges.h"

enum { SLOTS_MIN = 64 };

static size_t count_of(const struct member_list *list)
{
    return list->members.length / sizeof(struct listed_member);
}

static struct listed_member *member_at(const struct member_list *list, size_t index)
{
    return (struct listed_member *)(void *)list->members.data + index;
}

static struct bytes name_of(const struct member_list *list, const struct listed_member *member)
{
    return bytes_of(list->names.data + member->offset, member->length);
}

struct member_list member_list_start(const struct keyspace *keyspace, const struct call *call)
{
    if (call->command->options & OPTION_STORES)
        return (struct member_list){.bytes_max = keyspace->store->memory.limit,
                                    .bytes_for_each = hash_edit_memory_for(hash_kind_of(call), 1, 0)};
    return (struct member_list){.bytes_max = keyspace->reply_bytes_max,
                                .bytes_for_each = strlen("$0\r\n\r\n")};
}

void member_list_free(struct member_list *list)
{
    buffer_free(&list->names);
    buffer_free(&list->members);
    free(list->slots);
}

void member_list_append(struct member_list *list, struct bytes name, double score)
{
    struct listed_member member = {list->names.length, name.length, score};
    list->names.failed |=
        member.offset + name.length + count_of(list) * list->bytes_for_each > list->bytes_max;
    if (!list->names.failed)
        buffer_append(&list->names, name);
    if (!list->names.failed)
        buffer_append(&list->members, bytes_of(&member, sizeof member));
}

/* The slot that leads to `name`, or else the free one where it belongs. Members come in the order of their
 * hashes' high bits, so it goes by the low ones. */
static size_t *slot_of(const struct member_list *list, const struct key_hasher *hasher, struct bytes name)
{
    for (uint64_t hash = key_hash(hasher, name);; hash++) {
        size_t *slot = &list->slots[hash & (list->slot_count - 1)];
        if (*slot == 0 || bytes_equal(name_of(list, member_at(list, *slot - 1)), name))
            return slot;
    }
}

static void grow_slots(struct member_list *list, const struct key_hasher *hasher)
{
    free(list->slots);
    list->slot_count = MAX(2 * list->slot_count, SLOTS_MIN);
    list->slots = memory_try(list->slot_count * sizeof *list->slots);
    if (!list->slots) {
        list->members.failed = true;
        return;
    }
    memset(list->slots, 0, list->slot_count * sizeof *list->slots);
    for (size_t i = 0; i < count_of(list); i++, progress_show())
        *slot_of(list, hasher, name_of(list, member_at(list, i))) = i + 1;
}

struct listed_member *member_list_find_or_add(struct member_list *list, const struct key_hasher *hasher,
                                              struct bytes name, double score)
{
    if (2 * count_of(list) >= list->slot_count)
        grow_slots(list, hasher);
    if (member_list_has_failed(list))
        return NULL;
    size_t *slot = slot_of(list, hasher, name);
    if (*slot)
        return member_at(list, *slot - 1);
    member_list_append(list, name, score);
    *slot = count_of(list);
    return NULL;
}

static int compare_members(const void *one, const void *other, void *list)
{
    const struct listed_member *a = one, *b = other;
    progress_show();
    if (a->score != b->score)
        return a->score < b->score ? -1 : 1;
    return bytes_compare(name_of(list, a), name_of(list, b));
}

void member_list_sort(struct member_list *list)
{
    if (count_of(list) > 1 && !member_list_has_failed(list))
        qsort_r(list->members.data, count_of(list), sizeof(struct listed_member), compare_members, list);
}

int member_list_reply(const struct member_list *list, struct keyspace *keyspace, const struct call *call,
                      bool with_scores, struct buffer *reply)
{
    if (member_list_has_failed(list))
        return BATON_BUFFERS_FULL;
    size_t count = count_of(list);
    enum score_layout layout = score_layout_for(call, with_scores);
    if (hash_kind_of(call) == ROW_SET)
        reply_set(reply, call->version, count);
    else
        score_layout_open(layout, count, reply);
    for (size_t i = 0; i < count && !keyspace_reply_is_lost(keyspace, reply); i++, progress_show())
        score_layout_add(layout, call, name_of(list, member_at(list, i)), member_at(list, i)->score, reply);
    return BATON_OK;
}

static int store_members(const struct member_list *list, struct access *target, enum row_kind kind)
{
    size_t count = count_of(list);
    struct growth growth = {.memory_bytes = hash_edit_memory_for(kind, count, list->names.length),
                            .redo_bytes = target->key.length + list->names.length +
                                          count * (RECORD_HEADER_BYTES + SCORE_BYTES_MAX)};
    int status = access_claim(target, growth);
    if (status != BATON_OK || (status = access_begin_changes(target, 0)) != BATON_OK)
        return status;
    for (size_t i = 0; i < count; i++, progress_show()) {
        uint8_t score[SCORE_BYTES_MAX];
        struct field field = {.name = name_of(list, member_at(list, i))};
        if (kind == ROW_SORTED_SET)
            field.value = score_write(score, member_at(list, i)->score);
        if (i == 0)
            hash_edit_start(target, kind, field);
        else
            hash_edit_put(target, kind, field);
    }
    access_end_changes(target);
    return BATON_OK;
}

int member_list_store(const struct member_list *list, struct access *target, const struct call *call,
                      struct buffer *reply)
{
    if (member_list_has_failed(list))
        return BATON_DATA_MEMORY_FULL;
    size_t count = count_of(list);
    reply_integer(reply, (int64_t)count);
    access_refresh(target);
    if (count == 0)
        return target->row ? access_delete_and_announce(target) : BATON_OK;
    enum row_kind kind = hash_kind_of(call);
    return access_announce_if_done(target, store_members(list, target, kind), hash_kind_events(kind),
                                   call->command->name);
}
