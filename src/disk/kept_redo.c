#include "disk/kept_redo.h"

static void release_oldest(struct kept_redo *kept)
{
    disk_close(&kept->segments[0].file);
    kept->bytes -= kept->segments[0].size;
    memmove(kept->segments, kept->segments + 1, --kept->count * sizeof *kept->segments);
}

void kept_redo_limit(struct kept_redo *kept, uint64_t needed_from, uint64_t bytes_max)
{
    kept->needed_from = needed_from;
    kept->bytes_max = bytes_max;
    while (kept->count &&
           (kept->bytes > bytes_max || kept->segments[0].position + kept->segments[0].size <= needed_from))
        release_oldest(kept);
}

void kept_redo_release(struct kept_redo *kept)
{
    while (kept->count)
        release_oldest(kept);
}

bool kept_redo_offer(struct kept_redo *kept, struct disk *disk, const struct manifest_segment *segment,
                     uint64_t position)
{
    if (position + segment->size <= kept->needed_from || !kept->bytes_max)
        return false;
    /* A checkpoint that then failed has offered it before. */
    if (kept_redo_find(kept, position))
        return true;
    while (kept->count == KEPT_SEGMENTS_MAX || (kept->count && kept->bytes + segment->size > kept->bytes_max))
        release_oldest(kept);
    struct kept_segment *next = &kept->segments[kept->count];
    *next = (struct kept_segment){.position = position, .size = segment->size};
    struct failure ignored;
    if (segment->size > kept->bytes_max || !disk_open(disk, manifest_segment_name(segment->file).text,
                                                      DISK_READ_UNCACHED, &next->file, &ignored))
        return false;
    kept->count++;
    kept->bytes += segment->size;
    return true;
}

struct kept_segment *kept_redo_find(struct kept_redo *kept, uint64_t position)
{
    for (size_t i = 0; i < kept->count; i++)
        if (position - kept->segments[i].position < kept->segments[i].size)
            return &kept->segments[i];
    return NULL;
}
