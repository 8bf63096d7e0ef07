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

/* Only FRAME_FORMAT is written. All from 1 up are read. */
enum { FRAME_FORMAT = 2, FRAME_MAGIC_BYTES = 6, FRAME_BYTES_MAX = 1 << 20 };

static_assert((int)FRAME_BYTES_MAX <= (int)DISK_OUTGOING_BYTES, "a frame is one write");

/* These numbers are in users' files. */
enum frame_type {
    FRAME_PART = 1, /* its group goes on in the next frame */
    FRAME_LAST = 2, /* of its group */
    FRAME_END = 3   /* of the stream; no payload */
};

struct frame_header {
    uint8_t magic[FRAME_MAGIC_BYTES];
    uint16_t format;
    uint64_t checksum; /* of the format, and of all that follows */
    uint32_t type;
    uint32_t length; /* of the payload */
    uint64_t stream;
    uint64_t position;
    uint64_t previous;
    uint64_t epoch;
    /* Redo before this position was on disk when a frame of redo was written, or before any later group of a
     * checkpoint was copied. */
    uint64_t synced;
    uint64_t run; /* redo: differs for each start, so that no two starts write the same frame */

    /* Format 1 lacks these, and they are read as 0. */
    uint64_t term;   /* of the epoch; 0 on a node that is in no cluster */
    int64_t unix_ms; /* when the epoch was closed */
    uint64_t cuts;   /* redo: the manifest's when the frame was written */
};

static_assert(sizeof(struct frame_header) == 96, "a frame header has no padding");

/* Where the next frame of a stream goes. */
struct frame_chain {
    uint64_t stream;
    uint64_t position;
    uint64_t previous;
};

static inline size_t frame_header_size(const struct frame_header *header)
{
    return header->format == 1 ? offsetof(struct frame_header, term) : sizeof *header;
}

static inline size_t frame_size(const struct frame_header *header)
{
    return roundup(frame_header_size(header) + header->length, DISK_BLOCK_BYTES);
}

/* The bytes of a group that are not yet in frames. */
struct frame_source {
    const struct bytes *parts;
    size_t count;
    size_t offset; /* in the first part */
};

/* Makes the chain's next frame in `out`, from as much of `source` as fits in `room`, and returns its size.
 * `header` gives the fields from `epoch` on. A NULL source makes a FRAME_END. */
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
    uint64_t read_ahead_to; /* an offset, or 0 for as far as the window goes */
    bool is_for_a_client;   /* a lack of memory then fails the read, and not the node */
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
/* Appends the frame's payload to the rest of its group. */
bool frame_gather(const struct frame_reader *reader, const struct frame *frame, struct buffer *group,
                  struct failure *failure);
/* For a file that is being written: forgets what was read, and reads ahead no further than that offset. */
void frame_reader_restart(struct frame_reader *reader, uint64_t read_ahead_to);
void frame_reader_free(struct frame_reader *reader);
/* Moves the chain past the frame if that is its next one. If not, the frame gets a flaw. `group_format` is
 * that of the group's frames so far, or 0 before its first. */
bool frame_follow(struct frame_chain *chain, struct frame *frame, unsigned group_format);
