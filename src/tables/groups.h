/* The groups of an aggregate, each with what its terms have come to so far. An ldm gathers rows in one such
 * set, and tc merges that into another before it gets large.
 *
 * They stand in a skip list: that grows with no pause, and hands them out in order with no sort. Their memory
 * comes in chunks, so that freeing them takes no pause either. One thread at a time. */
#pragma once

#include "store/key_hash.h"
#include "tables/tuple.h"

enum { GROUP_LEVELS = 12, GROUPS_REMEMBERED = 1024 };

struct groups {
    const struct key_hasher *hasher; /* picks the heights, so that a client can't */
    size_t bytes_max;                /* past it, adding gives BATON_TOO_MANY_GROUPS */
    bool is_too_large;
    size_t term_count;
    struct baton_term terms[BATON_TERMS_MAX];
    bool has_group_terms;

    struct group *first[GROUP_LEVELS];
    size_t level_count; /* in use */
    size_t count;
    struct group *remembered[GROUPS_REMEMBERED]; /* by hash, so that few groups need no search */
    struct group_chunk *chunks;
    size_t bytes;      /* of those */
    struct buffer key; /* of the row at hand */
};

/* Functions that return int return an enum baton_status. `terms` are those of a struct scan_spec. */
void groups_init(struct groups *groups, struct bytes terms, const struct key_hasher *hasher,
                 size_t bytes_max);
/* It can be used again. */
void groups_empty(struct groups *groups);

int groups_check_terms(const struct groups *groups, const struct baton_wire_layout *layout);

/* Adds to `*work_bytes` what it has copied and compared. */
int groups_add_row(struct groups *groups, struct tuple row, size_t *work_bytes);
/* Afterwards there is a group even for no rows, unless there are terms to group by. */
int groups_merge(struct groups *groups, const struct groups *part);

static inline bool groups_are_left(const struct groups *groups)
{
    return groups->first[0];
}

/* Appends the first that is left, as a row of a batch. No more can be added then. */
int groups_take(struct groups *groups, struct buffer *rows);
