/* The sink that builds keys on a server. A command that the server refuses fails its job, by the end of the
 * wave. `job->digest` gets the sum of the key's facts alone.
 *
 * Small parts gather in one command. Its length must be sent first, and so they wait in `gathered`. A word
 * that does not fit there makes its part the command's last, and flows straight to the connection. */
#pragma once

#include "copy/job.h"
#include "copy/peer.h"

struct writer {
    struct sink sink;
    struct peer *peer;
    struct buffer awaited; /* a job's address for each reply that is due; NULL where a refusal is no matter */

    /* The command under way */
    struct job *job; /* NULL if there is none */
    enum part part;
    uint64_t word_count;
    struct buffer gathered;
    bool is_flowing, is_in_part, is_dropping;
    uint64_t due_bytes; /* of the current word */
};

void writer_init(struct writer *writer, struct peer *peer);
void writer_free(struct writer *writer);

void writer_delete(struct writer *writer, struct bytes name);
/* Waits for all replies. A part that was left unended is given up. */
void writer_settle(struct writer *writer);
