/* A file that is one stream of frames, written once from start to end: the manifest, a checkpoint or a
 * backup. One thread at a time. */
#pragma once

#include "disk/frame.h"

struct stream_writer {
    struct disk_file file;
    struct frame_chain chain; /* its position is the file's size */
    uint64_t synced;          /* for the frames' field of that name */
};

/* Replaces any file of that name. Whether or not these succeed, the writer must be closed. */
bool stream_create(struct stream_writer *writer, struct disk *disk, const char *name, uint64_t id,
                   struct failure *failure);
bool stream_write(struct stream_writer *writer, struct bytes group, struct failure *failure);
/* Writes the end, and syncs the file but not its name. */
bool stream_finish(struct stream_writer *writer, struct failure *failure);
void stream_writer_close(struct stream_writer *writer);

struct stream_reader {
    struct disk_file file;
    struct frame_reader frames;
    struct frame_chain chain;
    unsigned format; /* of the group last read */
    uint64_t synced; /* that group's field of this name */
    bool ended;
};

/* Refuses a newer format. Whether or not this succeeds, the reader must be closed. */
bool stream_open(struct stream_reader *reader, struct disk *disk, const char *name, enum disk_access access,
                 struct failure *failure);
/* Appends the next group to `out`, or sets `ended`. Any flaw is damage. */
bool stream_read(struct stream_reader *reader, struct buffer *out, struct failure *failure);
/* The same for a group of records, which come out in the present format. */
bool stream_read_records(struct stream_reader *reader, struct buffer *out, struct failure *failure);
void stream_reader_close(struct stream_reader *reader);
