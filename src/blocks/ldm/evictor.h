/* An ldm's part in eviction: it starts rounds when memory is past the high mark, and walks its own partitions
 * in each, a slice at a time. store/eviction.h has the whole picture. On that ldm's thread, between requests.
 */
#pragma once

#include "store/eviction.h"

struct ldm;

struct evictor {
    struct eviction_walk walk;
    uint64_t rest_until_ns; /* while it waits for redo space, or has found nothing to evict */
};

void evictor_init(struct ldm *ldm);

/* One slice. False if there was nothing to do. */
bool evictor_work(struct ldm *ldm);

/* After a heavy request, since the next may be as heavy: evicts until memory is below eviction_alarm(), as
 * far as this ldm can by itself. */
void evictor_answer_alarm(struct ldm *ldm);
