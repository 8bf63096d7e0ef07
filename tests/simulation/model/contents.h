/* The elements of a collection. Contents never change, and equal ones are the same object, so a cell holds a
 * collection of any size as one pointer. NULL is the empty one. */
#pragma once

#include "value.h"

struct element {
    struct value name;
    uint32_t number; /* a field's value, a member's score, or an entry's id */
};

struct contents {
    struct contents *next_in_bucket;
    uint64_t hash;
    unsigned count;
    struct element elements[];
};

enum { DRAFT_ELEMENTS_MAX = 1 << 14 };

/* Contents that are being made. */
struct draft {
    unsigned count;
    struct element elements[DRAFT_ELEMENTS_MAX];
};

static inline unsigned contents_count(const struct contents *contents)
{
    return contents ? contents->count : 0;
}

/* The elements from `first` on, or as many of them as there are. */
const struct contents *contents_slice(const struct contents *contents, unsigned first, unsigned count);
/* What all contents so far take. */
size_t contents_total_bytes(void);

/* There is only one draft, so each must be finished before the next begins. */
struct draft *draft_begin(const struct contents *contents);
const struct contents *draft_finish(const struct draft *draft);
void draft_insert(struct draft *draft, unsigned index, struct element element);
void draft_remove(struct draft *draft, unsigned index);
/* The index of the first with that name, or else the count. */
unsigned draft_find(const struct draft *draft, struct value name);

/* These keep members in the order of their names. Each returns whether the count has changed. */
bool draft_put_member(struct draft *draft, struct element member);
bool draft_remove_member(struct draft *draft, struct value name);
/* NULL if there is none. */
struct element *draft_member(struct draft *draft, struct value name);
