#include "drive.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "base/require.h"
#include "world.h"

#define CAPACITY_BYTES (64 * GIB)

enum { SECTOR_BYTES = 512, NAMES_MAX = 128, NAME_BYTES = 48, HANDLES_MAX = 256, KEEP_ALL = 8 };

/* A block never changes, so versions of a file share them. NULL is a block of zeros. */
struct contents {
    const uint8_t **blocks;
    size_t count, capacity;
};

struct unsynced_write {
    STAILQ_ENTRY(unsynced_write) link;
    size_t index;
    const uint8_t *block;
};

struct file {
    LIST_ENTRY(file) link;
    struct contents visible, durable;
    STAILQ_HEAD(, unsynced_write) unsynced;
};

struct names {
    struct name {
        char text[NAME_BYTES];
        struct file *file; /* NULL in a free place */
    } each[NAMES_MAX];
};

/* Either name may be empty: a file is then created, or removed. */
struct renaming {
    STAILQ_ENTRY(renaming) link;
    char from[NAME_BYTES], to[NAME_BYTES];
    struct file *file;
};

struct drive {
    struct disk disk;
    int (*before_change)(void);
    uint64_t capacity_bytes;
    LIST_HEAD(, file) files;
    struct names visible, durable;
    STAILQ_HEAD(, renaming) unsynced;
    struct file *handles[HANDLES_MAX];
    uint8_t outgoing[DISK_OUTGOING_BYTES + DISK_BLOCK_BYTES];
};

static struct drive *drive_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct drive, disk);
}

static void extend(struct contents *contents, size_t count)
{
    if (count > contents->capacity) {
        const uint8_t **blocks = world_allocate(2 * count * sizeof *blocks);
        bytes_copy((uint8_t *)blocks, bytes_of(contents->blocks, contents->count * sizeof *blocks));
        contents->blocks = blocks;
        contents->capacity = 2 * count;
    }
    while (contents->count < count)
        contents->blocks[contents->count++] = NULL;
}

static void put_block(struct contents *contents, size_t index, const uint8_t *block)
{
    extend(contents, index + 1);
    contents->blocks[index] = block;
}

static void get_block(const struct contents *contents, size_t index, uint8_t *into)
{
    if (index < contents->count && contents->blocks[index])
        memcpy(into, contents->blocks[index], DISK_BLOCK_BYTES);
    else
        memset(into, 0, DISK_BLOCK_BYTES);
}

static const uint8_t *tear(const struct contents *durable, const struct unsynced_write *write)
{
    uint8_t *block = world_allocate(DISK_BLOCK_BYTES);
    get_block(durable, write->index, block);
    for (size_t at = 0; at < DISK_BLOCK_BYTES; at += SECTOR_BYTES)
        if (world_one_in(2))
            memcpy(block + at, write->block + at, SECTOR_BYTES);
    world_count(TALLY_TORN_WRITES, 1);
    return block;
}

/* Of the unsynced blocks, `kept` in KEEP_ALL reach the platter. */
static void flush_file(struct file *file, uint64_t kept)
{
    const struct unsynced_write *write;
    STAILQ_FOREACH (write, &file->unsynced, link) {
        if (world_below(KEEP_ALL) < kept)
            put_block(&file->durable, write->index, write->block);
        else if (kept && world_one_in(2))
            put_block(&file->durable, write->index, tear(&file->durable, write));
    }
    STAILQ_INIT(&file->unsynced);
}

static struct name *find(struct names *names, const char *text)
{
    for (struct name *name = names->each; name < names->each + NAMES_MAX; name++)
        if (name->file && strcmp(name->text, text) == 0)
            return name;
    return NULL;
}

static void apply(struct names *names, const struct renaming *renaming)
{
    struct name *from = find(names, renaming->from), *to = find(names, renaming->to);
    if (from && from->file == renaming->file)
        from->file = NULL;
    if (!renaming->to[0])
        return;
    for (size_t i = 0; !to; i++) {
        require(i < NAMES_MAX);
        to = names->each[i].file ? NULL : &names->each[i];
    }
    memcpy(to->text, renaming->to, NAME_BYTES);
    to->file = renaming->file;
}

static void change_name(struct drive *drive, const char *from, const char *to, struct file *file)
{
    struct renaming *renaming = world_allocate(sizeof *renaming);
    require(snprintf(renaming->from, NAME_BYTES, "%s", from) < NAME_BYTES);
    require(snprintf(renaming->to, NAME_BYTES, "%s", to) < NAME_BYTES);
    renaming->file = file;
    apply(&drive->visible, renaming);
    STAILQ_INSERT_TAIL(&drive->unsynced, renaming, link);
}

static void flush_names(struct drive *drive, uint64_t kept)
{
    const struct renaming *renaming;
    STAILQ_FOREACH (renaming, &drive->unsynced, link)
        if (world_below(KEEP_ALL) < kept)
            apply(&drive->durable, renaming);
    STAILQ_INIT(&drive->unsynced);
}

static uint64_t used_bytes(const struct drive *drive)
{
    uint64_t blocks = 0;
    for (size_t i = 0; i < NAMES_MAX; i++)
        blocks += drive->visible.each[i].file ? drive->visible.each[i].file->visible.count : 0;
    return blocks * DISK_BLOCK_BYTES;
}

static uint64_t free_bytes(struct disk *disk)
{
    struct drive *drive = drive_of(disk);
    return drive->capacity_bytes - MIN(used_bytes(drive), drive->capacity_bytes);
}

static bool fits(struct drive *drive, const struct file *file, size_t count)
{
    return count <= file->visible.count ||
           (count - file->visible.count) * DISK_BLOCK_BYTES <= free_bytes(&drive->disk);
}

/* As on Linux, what a failed sync didn't write is never written, though it can still be read. */
static int sync_file(struct drive *drive, struct file *file)
{
    int error = drive->before_change();
    flush_file(file, error ? world_below(KEEP_ALL) : KEEP_ALL);
    if (!error)
        extend(&file->durable, file->visible.count);
    return -error;
}

static int allocate_file(struct disk *disk, const char *text, uint64_t size)
{
    struct drive *drive = drive_of(disk);
    int error = drive->before_change();
    if (error)
        return -error;
    if (!find(&drive->visible, text)) {
        struct file *created = world_allocate(sizeof *created);
        STAILQ_INIT(&created->unsynced);
        LIST_INSERT_HEAD(&drive->files, created, link);
        change_name(drive, "", text, created);
    }
    struct file *file = find(&drive->visible, text)->file;
    if (!fits(drive, file, howmany(size, DISK_BLOCK_BYTES)))
        return -ENOSPC;
    extend(&file->visible, howmany(size, DISK_BLOCK_BYTES));
    return size ? sync_file(drive, file) : 0;
}

static int open_file(struct disk *disk, const char *text, enum disk_access access)
{
    (void)access;
    struct drive *drive = drive_of(disk);
    const struct name *name = find(&drive->visible, text);
    if (!name)
        return -ENOENT;
    int handle = 0;
    while (drive->handles[handle])
        require(++handle < HANDLES_MAX);
    drive->handles[handle] = name->file;
    return handle;
}

static void close_file(struct disk *disk, int handle)
{
    struct drive *drive = drive_of(disk);
    require(drive->handles[handle]);
    drive->handles[handle] = NULL;
}

static int64_t read_file(struct disk *disk, int handle, uint64_t offset, void *data, size_t length)
{
    struct drive *drive = drive_of(disk);
    const struct contents *contents = &drive->handles[handle]->visible;
    size_t done = 0;
    for (; done < length && (offset + done) / DISK_BLOCK_BYTES < contents->count; done += DISK_BLOCK_BYTES)
        get_block(contents, (offset + done) / DISK_BLOCK_BYTES, (uint8_t *)data + done);
    return (int64_t)done;
}

static const uint8_t *copy_block(const uint8_t *data)
{
    static const uint8_t zeros[DISK_BLOCK_BYTES];
    return memcmp(data, zeros, sizeof zeros) == 0 ? zeros
                                                  : memcpy(world_allocate(sizeof zeros), data, sizeof zeros);
}

static int write_file(struct disk *disk, int handle, uint64_t offset, const void *data, size_t length)
{
    struct drive *drive = drive_of(disk);
    struct file *file = drive->handles[handle];
    world_fingerprint(bytes_of(data, length));
    size_t risky_block = world_below(length / DISK_BLOCK_BYTES);
    for (size_t done = 0; done < length; done += DISK_BLOCK_BYTES) {
        size_t index = (offset + done) / DISK_BLOCK_BYTES;
        int error = !fits(drive, file, index + 1)            ? ENOSPC
                    : done / DISK_BLOCK_BYTES == risky_block ? drive->before_change()
                                                             : 0;
        if (error)
            return -error;
        struct unsynced_write *write = world_allocate(sizeof *write);
        write->index = index;
        write->block = copy_block((const uint8_t *)data + done);
        put_block(&file->visible, index, write->block);
        STAILQ_INSERT_TAIL(&file->unsynced, write, link);
    }
    return 0;
}

static int sync_handle(struct disk *disk, int handle)
{
    struct drive *drive = drive_of(disk);
    return sync_file(drive, drive->handles[handle]);
}

static int rename_file(struct disk *disk, const char *from, const char *to)
{
    struct drive *drive = drive_of(disk);
    const struct name *name = find(&drive->visible, from);
    int error = name ? drive->before_change() : ENOENT;
    if (!error)
        change_name(drive, from, to, name->file);
    return -error;
}

static int remove_file(struct disk *disk, const char *text)
{
    return rename_file(disk, text, "");
}

static int sync_names(struct disk *disk)
{
    struct drive *drive = drive_of(disk);
    int error = drive->before_change();
    if (!error)
        flush_names(drive, KEEP_ALL);
    return -error;
}

static int list_names(struct disk *disk, disk_name_visitor *visit, void *context)
{
    struct drive *drive = drive_of(disk);
    for (size_t i = 0; i < NAMES_MAX; i++)
        if (drive->visible.each[i].file)
            visit(context, drive->visible.each[i].text);
    return 0;
}

static int identify_file(struct disk *disk, const char *text, uint64_t *identity)
{
    struct drive *drive = drive_of(disk);
    const struct name *name = find(&drive->visible, text);
    *identity = name ? (uintptr_t)name->file + name->file->visible.count : 0;
    return name ? 0 : -ENOENT;
}

static bool stay_at_path(struct disk *disk, struct failure *failure)
{
    (void)disk, (void)failure;
    return true;
}

struct drive *drive_create(void)
{
    struct drive *drive = world_allocate(sizeof *drive);
    drive->capacity_bytes = CAPACITY_BYTES;
    STAILQ_INIT(&drive->unsynced);
    return drive;
}

struct disk *drive_begin(struct drive *drive, int (*before_change)(void))
{
    static const struct disk_calls calls = {
        allocate_file, open_file,  close_file, read_file,  write_file,    sync_handle,  rename_file,
        remove_file,   sync_names, list_names, free_bytes, identify_file, stay_at_path, stay_at_path};
    memset(drive->handles, 0, sizeof drive->handles);
    drive->before_change = before_change;
    uint8_t *outgoing = drive->outgoing + (DISK_BLOCK_BYTES - (uintptr_t)drive->outgoing % DISK_BLOCK_BYTES);
    drive->disk = (struct disk){.calls = &calls, .path = "simulated", .outgoing = outgoing};
    return &drive->disk;
}

void drive_cut_power(struct drive *drive)
{
    flush_names(drive, world_between(0, KEEP_ALL));
    drive->visible = drive->durable;
    struct file *file;
    LIST_FOREACH (file, &drive->files, link) {
        flush_file(file, world_between(0, KEEP_ALL));
        file->visible.count = 0;
        for (size_t i = 0; i < file->durable.count; i++)
            put_block(&file->visible, i, file->durable.blocks[i]);
    }
}

void drive_leave_free(struct drive *drive, uint64_t left_bytes)
{
    drive->capacity_bytes = left_bytes == UINT64_MAX ? CAPACITY_BYTES : used_bytes(drive) + left_bytes;
}
