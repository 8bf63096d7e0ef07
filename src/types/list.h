/* Redis's list. A small one is a byte with its count and a run of elements, in its row's value, and each
 * change logs it whole. A large one is a tree of *chunks*, each a run with a number. The numbers give the
 * order, and have wide gaps, so that a chunk can be put between two others.
 *
 * A chunk is put or deleted whole, or else changed at one end. Such a change is no after-image. So it names
 * the *version* that it gives the chunk, and is passed over unless the chunk has the one before. That is safe
 * to replay over a copy from any later moment:
 *
 *   - If the log puts or deletes the chunk, or its row, what comes before that doesn't matter.
 *   - If not, the copy is of the same chunk, whose version has only counted up. It gets the changes that it
 *     lacks.
 *
 * A NULL row has no elements. Any thread may read a small list; only the partition's owner a large one. */
#pragma once

#include "types/element_run.h"
#include "types/rank_tree.h"

extern const struct row_type LIST_TYPE;

enum {
    LIST_SMALL_RUN_BYTES_MAX = 2 * UINT8_MAX,
    /* With its headers, a chunk of this much fills a page. Only one of a single element is larger. */
    LIST_CHUNK_BYTES = 4096 - 32,
};

/* A change's `number` is the chunk's. These numbers are in the files on disk. */
enum list_change {
    LIST_PUT_CHUNK = CHANGE_PUT_PART,       /* `part` is the version, in 8 bytes, and `value` the run */
    LIST_DELETE_CHUNK = CHANGE_DELETE_PART, /* */
    LIST_PUSH_HEAD = 18,                    /* like the first, with the run that is added */
    LIST_PUSH_TAIL = 19,
    LIST_DROP_HEAD = 20, /* the version, and as `value` how many elements go, in 4 bytes. Some stay */
    LIST_DROP_TAIL = 21,
};

struct list_chunk {
    uint64_t number, version;
    size_t count;
    struct bytes run;
};

size_t list_count(const struct row *row);

static inline struct bytes list_small_run(const struct row *row)
{
    return row ? bytes_of(row_value(row).data + 1, row->value_length - 1) : bytes_of_string("");
}

/* For a large one. */
struct rank_tree *list_chunks(const struct row *row);
bool list_seek_end(struct rank_cursor *cursor, const struct row *row, enum list_end end);
struct list_chunk list_chunk_at(const struct rank_cursor *cursor);

/* Reads the elements from one of them on, towards the other end. The list must not change meanwhile. */
struct list_reader {
    enum list_end from;
    struct bytes run; /* what is left of the present chunk */
    struct rank_cursor cursor;
    uint8_t digits[RESP_NUMBER_BYTES_MAX];
};

/* It skips that many elements, which must be fewer than there are. */
void list_reader_start(struct list_reader *reader, const struct row *row, enum list_end from, size_t skipped);
void list_reader_enter_next_chunk(struct list_reader *reader);

/* One must be left. It holds until the next is taken. */
static inline struct bytes list_reader_take(struct list_reader *reader)
{
    if (unlikely(reader->run.length == 0))
        list_reader_enter_next_chunk(reader);
    return stored_element_text(element_run_take(&reader->run, reader->from), reader->digits);
}
