#include "copy/key_batch.h"

#include "base/memory.h"
#include "copy/reader.h"

#include <stdio.h>
#include <stdlib.h>

enum { BATCH_KEYS_MAX = 1200, FIRST_SCAN_SIZE = 16 };

struct key_batch key_batch_take(const struct key_entry **next)
{
    struct key_batch batch = {.database = (*next)->database};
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

void key_batch_free(struct key_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        job_free(&batch->jobs[i]);
    free(batch->jobs);
}

bool key_scan_next(struct key_scan *scan)
{
    struct resp_client *client = &scan->peer->client;
    key_set_clear(&scan->keys);
    if (strcmp(scan->cursor, "0") == 0 || client->halt->status != EXIT_OK ||
        !peer_select(scan->peer, scan->database))
        return false;
    uint64_t size = scan->page_size ? scan->page_size : FIRST_SCAN_SIZE;
    resp_client_send(client, WORDS(WORD("SCAN"), bytes_of_string(*scan->cursor ? scan->cursor : "0"),
                                   WORD("COUNT"), DECIMAL((int64_t)size)));
    uint64_t taken_bytes = client->taken_bytes;
    resp_client_take_array(client);
    snprintf(scan->cursor, sizeof scan->cursor, "%s", (const char *)resp_client_take_string(client).data);
    for (int64_t count = resp_client_take_array(client); count > 0 && !client->is_broken; count--)
        key_set_add(&scan->keys, scan->database, resp_client_take_string(client));
    scan->page_size = reader_next_page_size(size, client->taken_bytes - taken_bytes);
    if (client->is_broken)
        key_set_clear(&scan->keys);
    return !client->is_broken;
}
