#include "disk/manifest.h"

#include "disk/stream.h"

#include <inttypes.h>
#include <stdio.h>

#define DRAFT_NAME MANIFEST_NAME ".new"
#define SEGMENT_PREFIX "redo-"
#define CHECKPOINT_PREFIX "checkpoint-"

enum {
    FIXED_BYTES = offsetof(struct manifest, segments),
    FORMAT_1_FIXED_BYTES = offsetof(struct manifest, disk_id)
};

static_assert(FIXED_BYTES == 136 && FORMAT_1_FIXED_BYTES == 88,
              "the manifest is stored as it lies in memory");

static struct manifest_name numbered(const char *prefix, uint64_t file)
{
    struct manifest_name name;
    (void)snprintf(name.text, sizeof name.text, "%s%06" PRIu64, prefix, file);
    return name;
}

struct manifest_name manifest_segment_name(uint64_t file)
{
    return numbered(SEGMENT_PREFIX, file);
}

struct manifest_name manifest_checkpoint_name(uint64_t file)
{
    return numbered(CHECKPOINT_PREFIX, file);
}

static bool is_numbered(const char *name, const char *prefix)
{
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return false;
    const char *number = name + strlen(prefix);
    return strlen(number) >= 6 && strspn(number, "0123456789") == strlen(number);
}

bool manifest_is_checkpoint_name(const char *name)
{
    return is_numbered(name, CHECKPOINT_PREFIX);
}

static bool holds_data(const char *name)
{
    return strcmp(name, MANIFEST_NAME) == 0 || is_numbered(name, SEGMENT_PREFIX) ||
           manifest_is_checkpoint_name(name);
}

bool manifest_owns_name(const char *name)
{
    return holds_data(name) || strcmp(name, DRAFT_NAME) == 0;
}

struct manifest_place manifest_locate(const struct manifest *manifest, uint64_t position)
{
    require(position >= manifest->base);
    struct manifest_place place = {.offset = position - manifest->base};
    while (place.segment < manifest->segment_count && place.offset >= manifest->segments[place.segment].size)
        place.offset -= manifest->segments[place.segment++].size;
    return place;
}

uint64_t manifest_end(const struct manifest *manifest)
{
    uint64_t end = manifest->base;
    for (size_t i = 0; i < manifest->segment_count; i++)
        end += manifest->segments[i].size;
    return end;
}

uint64_t manifest_term_of(const struct manifest *manifest, uint64_t epoch)
{
    for (size_t i = manifest->term_count; i > 0; i--)
        if (manifest->terms[i - 1].first_epoch <= epoch)
            return manifest->terms[i - 1].term;
    return 0;
}

uint64_t manifest_new_disk_id(struct random *random)
{
    return 1 + random_below(random, UINT64_MAX);
}

static void note_data(void *found, const char *name)
{
    *(bool *)found |= holds_data(name);
}

bool manifest_find_data(struct disk *disk, bool *found, struct failure *failure)
{
    *found = false;
    return disk_list(disk, note_data, found, failure);
}

static bool is_position(uint64_t value)
{
    return value % DISK_BLOCK_BYTES == 0 && value < UINT64_C(1) << 62;
}

static bool is_sound(const struct manifest *manifest)
{
    uint64_t end = manifest->base;
    for (size_t i = 0; i < manifest->segment_count; i++) {
        const struct manifest_segment *segment = &manifest->segments[i];
        end += segment->size;
        if (!segment->size || !is_position(segment->size) || !is_position(end) ||
            segment->file >= manifest->next_file)
            return false;
    }
    return is_position(manifest->base) && is_position(manifest->start.position) &&
           manifest->checkpoint_file < manifest->next_file && manifest->base <= manifest->start.position &&
           manifest->start.position <= manifest->synced && manifest->synced <= end;
}

/* A term in which nothing was written starts at the same epoch as the next. */
bool manifest_terms_are_sound(const struct manifest_term *terms, size_t count)
{
    struct manifest_term last = {0};
    for (size_t i = 0; i < count; last = terms[i++])
        if (terms[i].term <= last.term || terms[i].first_epoch < last.first_epoch)
            return false;
    return true;
}

static bool take(struct bytes *bytes, void *into, size_t size)
{
    if (bytes->length < size)
        return false;
    memcpy(into, bytes->data, size);
    *bytes = bytes_of(bytes->data + size, bytes->length - size);
    return true;
}

static bool decode(struct bytes bytes, unsigned format, struct manifest *manifest, struct catalog *catalog)
{
    *manifest = (struct manifest){0};
    return take(&bytes, manifest, format == 1 ? FORMAT_1_FIXED_BYTES : FIXED_BYTES) &&
           manifest->segment_count <= MANIFEST_SEGMENTS_MAX && manifest->term_count <= MANIFEST_TERMS_MAX &&
           take(&bytes, manifest->segments, manifest->segment_count * sizeof *manifest->segments) &&
           take(&bytes, manifest->terms, manifest->term_count * sizeof *manifest->terms) &&
           (format == 1 || manifest->disk_id) && is_sound(manifest) &&
           manifest_terms_are_sound(manifest->terms, manifest->term_count) && catalog_decode(catalog, bytes);
}

bool manifest_load(struct disk *disk, struct manifest *manifest, struct catalog *catalog, unsigned *format,
                   struct failure *failure)
{
    struct stream_reader reader;
    struct buffer content = {0};
    bool loaded = stream_open(&reader, disk, MANIFEST_NAME, DISK_READ, failure);
    while (loaded && !reader.ended)
        loaded = stream_read(&reader, &content, failure);
    *format = reader.format;
    if (loaded && !decode(buffer_bytes(&content), reader.format, manifest, catalog))
        loaded = disk_damaged(&reader.file, 0, "its content is malformed", failure);
    buffer_free(&content);
    stream_reader_close(&reader);
    return loaded;
}

bool manifest_store(struct disk *disk, const struct manifest *manifest, const struct catalog *catalog,
                    struct failure *failure)
{
    require(manifest->disk_id);
    struct buffer content = {0};
    buffer_append_needed(
        &content, bytes_of(manifest, FIXED_BYTES + manifest->segment_count * sizeof *manifest->segments));
    buffer_append_needed(&content, bytes_of(manifest->terms, manifest->term_count * sizeof *manifest->terms));
    catalog_encode(catalog, &content);

    struct stream_writer writer;
    bool renamed = stream_create(&writer, disk, DRAFT_NAME, manifest->start.stream, failure) &&
                   stream_write(&writer, buffer_bytes(&content), failure) &&
                   stream_finish(&writer, failure) && disk_rename(disk, DRAFT_NAME, MANIFEST_NAME, failure);
    stream_writer_close(&writer);
    buffer_free(&content);
    if (!renamed)
        disk_discard(disk, DRAFT_NAME);
    return renamed && disk_sync_names(disk, failure);
}

struct sweep {
    struct disk *disk;
    const struct manifest *manifest;
};

static bool is_named(const struct manifest *manifest, const char *name)
{
    for (size_t i = 0; i < manifest->segment_count; i++)
        if (strcmp(name, manifest_segment_name(manifest->segments[i].file).text) == 0)
            return true;
    return strcmp(name, MANIFEST_NAME) == 0 ||
           strcmp(name, manifest_checkpoint_name(manifest->checkpoint_file).text) == 0;
}

static void discard_if_stray(void *context, const char *name)
{
    const struct sweep *sweep = context;
    if (manifest_owns_name(name) && !is_named(sweep->manifest, name))
        disk_discard(sweep->disk, name);
}

bool manifest_sweep(struct disk *disk, const struct manifest *manifest, struct failure *failure)
{
    return disk_list(disk, discard_if_stray, &(struct sweep){disk, manifest}, failure);
}
