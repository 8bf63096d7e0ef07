/* The sink that hashes a key into `job->digest`, so that keys of any size are compared in constant memory.
 *
 * The digest is the sum of a hash of each part and fact. So it does not depend on the order in which a server
 * lists a set, nor on the pages. Where order matters, a part's place is hashed with it. */
#pragma once

#include "copy/job.h"

/* Servers before Redis 7 lack a stream's counts, so those can be left out. */
struct sink *digest_create(bool has_stream_counts);
void digest_free(struct sink *sink);

/* What a fact adds to a digest. The time of a delivery is left out, since no server gives it exactly. */
uint64_t digest_of_fact(enum fact fact, const struct bytes *words, size_t count, bool has_stream_counts);
