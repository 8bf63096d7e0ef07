#include "copy/batch.h"

#include "base/memory.h"
#include "copy/reader.h"

#include <stdio.h>
#include <stdlib.h>

enum { BATCH_KEYS_MAX = 1200, FIRST_SCAN_SIZE = 16 };

struct batch batch_take(const struct key_entry **next)
{
    struct batch batch = {.database = (*next)->database};
    size_t name_bytes = 0;
    for (const struct key_entry *entry = *next;
         entry && entry->database == batch.database && batch.count < BATCH_KEYS_MAX && name_bytes < MIB;
         entry = key_entry_next(entry), batch.count++)
        name_bytes += key_entry_name(entry).length;
    batch.jobs = memory_need(batch.count * sizeof *batch.jobs);
    for (size_t i = 0; i < batch.count; i++, *next = key_entry_next(*next))
        batch.jobs[i].name = key_entry_name(*next);
    return batch;
}

void batch_free(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        job_free(&batch->jobs[i]);
    free(batch->jobs);
}

bool key_scan_next(struct key_scan *scan)
{
    struct talk *talk = &scan->peer->talk;
    key_set_clear(&scan->keys);
    if (strcmp(scan->cursor, "0") == 0 || talk->halt->status != EXIT_OK ||
        !peer_select(scan->peer, scan->database))
        return false;
    uint64_t size = scan->page_size ? scan->page_size : FIRST_SCAN_SIZE;
    talk_send(talk, WORDS(WORD("SCAN"), bytes_of_string(*scan->cursor ? scan->cursor : "0"), WORD("COUNT"),
                          DECIMAL((int64_t)size)));
    uint64_t taken_bytes = talk->taken_bytes;
    talk_take_array(talk);
    snprintf(scan->cursor, sizeof scan->cursor, "%s", (const char *)talk_take_string(talk).data);
    for (int64_t count = talk_take_array(talk); count > 0 && !talk->is_broken; count--)
        key_set_add(&scan->keys, scan->database, talk_take_string(talk));
    scan->page_size = reader_next_page_size(size, talk->taken_bytes - taken_bytes);
    if (talk->is_broken)
        key_set_clear(&scan->keys);
    return !talk->is_broken;
}
