#include "contents.h"

#include <sys/param.h>
#include <xxhash.h>

#include "base/require.h"

enum { BUCKETS = 1 << 14 };

static struct contents *buckets[BUCKETS];
static size_t total_bytes;

static const struct contents *intern(const struct element *elements, unsigned count)
{
    if (count == 0)
        return NULL;
    size_t size = count * sizeof *elements;
    uint64_t hash = XXH3_64bits(elements, size);
    struct contents **bucket = &buckets[hash % BUCKETS], *contents;
    for (contents = *bucket; contents; contents = contents->next_in_bucket)
        if (contents->hash == hash && contents->count == count &&
            memcmp(contents->elements, elements, size) == 0)
            return contents;
    contents = world_allocate(sizeof *contents + size);
    *contents = (struct contents){*bucket, hash, count};
    memcpy(contents->elements, elements, size);
    total_bytes += sizeof *contents + size;
    return *bucket = contents;
}

const struct contents *contents_slice(const struct contents *contents, unsigned first, unsigned count)
{
    return first < contents_count(contents)
               ? intern(contents->elements + first, MIN(count, contents->count - first))
               : NULL;
}

size_t contents_total_bytes(void)
{
    return total_bytes;
}

struct draft *draft_begin(const struct contents *contents)
{
    static struct draft draft;
    draft.count = contents_count(contents);
    if (contents)
        memcpy(draft.elements, contents->elements, draft.count * sizeof *draft.elements);
    return &draft;
}

const struct contents *draft_finish(const struct draft *draft)
{
    return intern(draft->elements, draft->count);
}

void draft_insert(struct draft *draft, unsigned index, struct element element)
{
    require(draft->count < DRAFT_ELEMENTS_MAX);
    struct element *place = &draft->elements[index];
    memmove(place + 1, place, (draft->count++ - index) * sizeof element);
    *place = element;
}

void draft_remove(struct draft *draft, unsigned index)
{
    struct element *place = &draft->elements[index];
    memmove(place, place + 1, (--draft->count - index) * sizeof *place);
}

unsigned draft_find(const struct draft *draft, struct value name)
{
    unsigned index = 0;
    while (index < draft->count && !value_equals(draft->elements[index].name, name))
        index++;
    return index;
}

static unsigned count_members_before(const struct draft *draft, struct value name)
{
    unsigned low = 0, high = draft->count;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (draft->elements[middle].name.number < name.number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct element *draft_member(struct draft *draft, struct value name)
{
    unsigned index = count_members_before(draft, name);
    return index < draft->count && value_equals(draft->elements[index].name, name) ? &draft->elements[index]
                                                                                   : NULL;
}

bool draft_put_member(struct draft *draft, struct element member)
{
    struct element *old = draft_member(draft, member.name);
    if (old)
        *old = member;
    else
        draft_insert(draft, count_members_before(draft, member.name), member);
    return !old;
}

bool draft_remove_member(struct draft *draft, struct value name)
{
    const struct element *member = draft_member(draft, name);
    if (member)
        draft_remove(draft, (unsigned)(member - draft->elements));
    return member;
}
