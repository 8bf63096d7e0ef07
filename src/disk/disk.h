/* One directory of files, as the rest of this folder sees it: the real one (directory.h) or a simulated one.
 *
 * Nothing is durable until it is synced: a file's bytes by sync(), a name by sync_names(). Every call may
 * block, so in a node only the io block makes them. One thread at a time. */
#pragma once

#include "base/bytes.h"
#include "base/failure.h"

/* The buffers, offsets and lengths of all reads and writes are multiples of this. */
enum { DISK_BLOCK_BYTES = 4096, DISK_OUTGOING_BYTES = 1 << 20, DISK_NAME_BYTES = 256 };

enum disk_access {
    DISK_READ,          /* through the page cache, so only while nobody writes */
    DISK_READ_UNCACHED, /* also beside a writer */
    DISK_WRITE
};

struct disk;
typedef void disk_name_visitor(void *context, const char *name);

/* Each returns -errno when it fails. An open file stays readable after its name is removed. */
struct disk_calls {
    /* Makes sure that the file exists and owns `size` bytes, durably but for its name. New bytes are 0. */
    int (*allocate)(struct disk *disk, const char *name, uint64_t size);
    int (*open)(struct disk *disk, const char *name, enum disk_access access); /* returns a handle */
    void (*close)(struct disk *disk, int handle);
    /* Returns how much it read, which is less than `length` only at the end of the file. */
    int64_t (*read)(struct disk *disk, int handle, uint64_t offset, void *data, size_t length);
    int (*write)(struct disk *disk, int handle, uint64_t offset, const void *data, size_t length);
    int (*sync)(struct disk *disk, int handle);
    int (*rename)(struct disk *disk, const char *from, const char *to);
    int (*remove)(struct disk *disk, const char *name);
    int (*sync_names)(struct disk *disk);
    int (*list)(struct disk *disk, disk_name_visitor *visit, void *context); /* `visit` may remove its name */
    uint64_t (*free_bytes)(struct disk *disk);

    /* Gives a number that changes when the file is replaced or resized. */
    int (*identify)(struct disk *disk, const char *name, uint64_t *identity);
    /* Whether `path` still leads to this directory. If not, `failure` says what became of it. */
    bool (*is_at_path)(struct disk *disk, struct failure *failure);
    /* Unless it does, goes on in the directory that is there now, or a new one. That must hold no data. */
    bool (*take_path)(struct disk *disk, struct failure *failure);
};

struct disk {
    const struct disk_calls *calls;
    const char *path;  /* for messages; empty if the files' names say it all */
    uint8_t *outgoing; /* DISK_OUTGOING_BYTES in which to put a write together, if it can be written */
    bool ran_out;      /* a call failed only for lack of space; whoever handles that clears it */
    bool lacks_file;   /* the last call below failed because its file, or the directory, is gone */
};

/* All zeros is a closed file. */
struct disk_file {
    struct disk *disk;
    int handle;
    char name[DISK_NAME_BYTES];
};

/* The calls above, with errors put into words that name the file. */
bool disk_allocate(struct disk *disk, const char *name, uint64_t size, struct failure *failure);
bool disk_open(struct disk *disk, const char *name, enum disk_access access, struct disk_file *file,
               struct failure *failure);
void disk_close(struct disk_file *file);
/* `length` comes back as what was read. */
bool disk_read(struct disk_file *file, uint64_t offset, void *data, size_t *length, struct failure *failure);
bool disk_write(struct disk_file *file, uint64_t offset, struct bytes bytes, struct failure *failure);
bool disk_sync(struct disk_file *file, struct failure *failure);
bool disk_rename(struct disk *disk, const char *from, const char *to, struct failure *failure);
bool disk_sync_names(struct disk *disk, struct failure *failure);
bool disk_list(struct disk *disk, disk_name_visitor *visit, void *context, struct failure *failure);
bool disk_identify(struct disk *disk, const char *name, uint64_t *identity, struct failure *failure);
/* For a file that nothing refers to. If it stays, the next start removes it. */
void disk_discard(struct disk *disk, const char *name);

/* Both are always false. */
bool disk_reject(const struct disk *disk, const char *name, const char *why, struct failure *failure);
bool disk_damaged(const struct disk_file *file, uint64_t offset, const char *what, struct failure *failure);

/* Memory that reads and writes can use. Not zeroed, so what is never used costs nothing. For free(). */
__attribute__((returns_nonnull)) uint8_t *disk_need_blocks(size_t size);
