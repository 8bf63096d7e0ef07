/* Every file is a sequence of frames: a header, a payload, and zeros up to the next block, all under one
 * checksum.
 *
 * A *stream* is a chain of frames, each of which names its own position and the checksum of the one before.
 * So a frame that is left over, misplaced or from another directory never passes for the next one. A *group*
 * is a run of frames whose payloads belong together, such as one epoch. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "disk/disk.h"

#include <assert.h>

#define FRAME_MAGIC "\272BATON"

enum { FRAME_FORMAT = 1, FRAME_MAGIC_BYTES = 6, FRAME_BYTES_MAX = 1 << 20 };

/* These numbers are in users' files. */
enum frame_type {
    FRAME_PART = 1, /* its group goes on in the next frame */
    FRAME_LAST = 2, /* of its group */
    FRAME_END = 3   /* of the stream; no payload */
};

struct frame_header {
    uint8_t magic[FRAME_MAGIC_BYTES];
    uint16_t format;
    uint64_t checksum; /* of all that follows it */
    uint32_t type;
    uint32_t length; /* of the payload */
    uint64_t stream;
    uint64_t position;
    uint64_t previous;
    uint64_t epoch;
    uint64_t synced; /* redo: all before this position was on disk when the frame was written */
    uint64_t run;    /* redo: differs for each start, so that no two starts write the same frame */
};

static_assert(sizeof(struct frame_header) == 72, "a frame header has no padding");

enum { FRAME_PAYLOAD_BYTES_MAX = FRAME_BYTES_MAX - sizeof(struct frame_header) };

/* Where the next frame of a stream goes. */
struct frame_chain {
    uint64_t stream;
    uint64_t position;
    uint64_t previous;
};

static inline size_t frame_size(size_t payload_length)
{
    return roundup(sizeof(struct frame_header) + payload_length, DISK_BLOCK_BYTES);
}

/* The bytes of a group that are not yet in frames. */
struct frame_source {
    const struct bytes *parts;
    size_t count;
    size_t offset; /* in the first part */
};

/* Makes the chain's next frame in `out`, from as much of `source` as fits in `room`, and returns its size.
 * `header` gives the epoch and redo's fields. A NULL source makes a FRAME_END. */
size_t frame_build(uint8_t *out, size_t room, struct frame_source *source, struct frame_header header,
                   struct frame_chain *chain);
/* Fills in the checksum of a frame whose other bytes are final. */
uint64_t frame_seal(uint8_t *frame);

/* A window on a file, so that small frames don't take a read each. All zeros is an empty one. */
struct frame_reader {
    uint8_t *window;
    const struct disk_file *file;
    uint64_t offset;
    size_t length;
};

struct frame {
    struct frame_header header;
    struct bytes payload; /* valid until the next read */
    const char *flaw;     /* NULL, or why this is no frame */
    bool cut_short;       /* the flaw is that the file ends */
};

/* False only if the disk fails. */
bool frame_read(struct frame_reader *reader, struct disk_file *file, uint64_t offset, struct frame *frame,
                struct failure *failure);
void frame_reader_free(struct frame_reader *reader);
/* Moves the chain past the frame if that is its next one. If not, the frame gets a flaw. */
bool frame_follow(struct frame_chain *chain, struct frame *frame);
