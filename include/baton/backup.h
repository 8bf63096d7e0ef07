/* Reads a consistent copy of a running node's data, as the bytes of a file that `batond --restore` takes.
 *
 *     baton_backup backup = {0};
 *     while (!backup.is_complete && baton_backup_read(connection, &backup) == BATON_OK)
 *         fwrite(backup.data, 1, backup.length, file);
 *
 * The copy holds every write that was acknowledged before the first call. The node forgets a backup that is
 * left unread for a minute. */
#ifndef BATON_BACKUP_H
#define BATON_BACKUP_H

#include <baton/baton.h>

#ifdef __cplusplus
extern "C" {
#endif

/* All zeros before the first read. */
typedef struct baton_backup {
    const void *data; /* the next bytes of the file; valid until the connection's next blocking call */
    size_t length;
    double progress; /* from 0 to 1, roughly */
    int is_complete; /* these bytes are the last */
    uint64_t id;     /* the node's name for the backup */
    uint64_t offset; /* how many bytes have been read, these included */
} baton_backup;

/* Blocks. After an error, begin again with a zeroed backup. */
BATON_API int baton_backup_read(baton_connection *connection, baton_backup *backup);

#ifdef __cplusplus
}
#endif

#endif
