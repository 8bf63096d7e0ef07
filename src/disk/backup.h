/* A backup is a replay's records in one stream. That makes it a checkpoint which needs no redo, so a restore
 * only has to check it and put it in place. One thread at a time. */
#pragma once

#include "disk/replay.h"

/* "a backup" in ASCII. A checkpoint's stream has a random id, and is no consistent copy without its redo. */
#define BACKUP_STREAM UINT64_C(0x70756B6361622061)

enum { BACKUP_PIECE_BYTES_MAX = 256 << 10 };

struct backup {
    struct replay *replay;
    struct frame_chain chain;
    struct buffer records;
    size_t records_sent;
    bool ended;
};

/* Takes over the replay. */
struct backup *backup_open(struct replay *replay);
/* Appends the file's next bytes to `out`: at most BACKUP_PIECE_BYTES_MAX. The last piece sets `ended`. */
bool backup_read(struct backup *backup, struct buffer *out, struct failure *failure);
void backup_close(struct backup *backup);

/* Fills a directory that holds no data from the backup `name` on `source`. If that fails, it holds none
 * still. */
bool backup_restore(struct disk *source, const char *name, struct disk *target, uint64_t seed,
                    struct failure *failure);
