/* What the store, checkpoints and recovery need to know of a type of row. types/types.c has one of these for
 * each. Only the partition's owner calls them.
 *
 * A small row holds all of its value. A large one points to a *body* of parts, which is worked on a slice at
 * a time: a slice starts at a position, 0 at first, and returns the next, or ROW_SLICES_END. A position stays
 * valid while the body changes, and any position is safe on another body. */
#pragma once

#include "store/change.h"

#define ROW_SLICES_END UINT64_MAX

struct partition;
struct row_cursor;

/* Takes a change that has no key. */
typedef void part_visitor(void *context, struct change *part);

struct body_size {
    size_t parts;
    size_t bytes; /* of their names and values */
};

struct row_type {
    const char *name;
    bool is_shareable; /* query threads may read a small row of it */

    /* For a change that comes from a file. The other functions trust theirs. */
    bool (*is_valid)(const struct change *change);
    /* Applies a change to a part of the cursor's row, as row_cursor_apply() does. NULL if it has no parts. */
    bool (*amend)(struct row_cursor *cursor, const struct change *change, bool must);

    /* The rest is NULL unless it has a large form. */
    size_t part_overhead_bytes; /* about what a part takes beyond its name and value; 0 for a usual row's */
    void *(*create_body)(struct partition *partition);
    struct body_size (*measure)(const void *body);
    /* Gives the changes that make these parts again: about `bytes` of them, or one that is larger. */
    uint64_t (*copy_slice)(void *body, uint64_t position, size_t bytes, part_visitor *visit, void *context);
    /* Moves what is stranded (arena.h) of the body and all that it points to, so nobody may keep a pointer
     * into a body between turns. If it moves the body itself, it changes `*body`. */
    uint64_t (*compact_slice)(void **body, uint64_t position);
    /* The last slice frees the body itself. */
    uint64_t (*free_slice)(void *body, uint64_t position);
    /* Returns the body in the other partition's memory. Each part is freed as soon as it is copied. */
    void *(*hand_over)(void *body, struct partition *taker);
};
