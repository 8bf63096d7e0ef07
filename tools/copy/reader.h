/* Reads a batch of keys from a server into a sink, with ordinary commands.
 *
 * Each key goes through *steps*: its type and size first, then its value, whole if it is small and else page
 * by page. A *wave* asks the next step of many keys in one pipeline, and then takes the replies. So small
 * keys share their round trips, and a wave asks for only so many bytes, which the server must hold meanwhile.
 */
#pragma once

#include "copy/job.h"
#include "copy/peer.h"

struct reader {
    struct peer *peer;
    struct sink *sink;
    bool watches; /* WATCH the keys that take more than one read */
    bool skips_stream_entries;
    /* Called before each wave. False stops the reading. */
    bool (*goes_on)(void *context);
    void *context;
};

/* The jobs must be reset, and have different names. Returns false if a watched key has changed. */
bool reader_run(struct reader *reader, struct job *jobs, size_t count);

/* How many elements to ask for, after a page of `size` took `bytes`. */
uint64_t reader_next_page_size(uint64_t size, uint64_t bytes);

/* The rest is for the steps of each type. */

struct step {
    void (*ask)(struct reader *reader, struct job *job);
    /* Reads the replies, and leaves `job->step` at the next step, or NULL after the last. */
    void (*take)(struct reader *reader, struct job *job);
    bool is_page; /* of the value. The deadline is read with each, so that the two belong together */
};

struct key_type {
    const char *name; /* as TYPE gives it */
    const struct step *first_step;
};

extern const struct step STRING_STEP, LIST_STEP, SET_STEP, HASH_STEP, SORTED_SET_STEP, STREAM_STEP;

/* The first token of a reply, if it is of that type. An error ends the job, and gives TOKEN_NONE. */
struct token reader_open_reply(struct reader *reader, struct job *job, enum token_type type);
void reader_begin_part(struct reader *reader, struct job *job, enum part part, uint64_t word_count);
void reader_end_part(struct reader *reader);
void reader_give_word(struct reader *reader, struct bytes word);
/* Passes on the string that `token` opens. */
void reader_relay(struct reader *reader, struct token token);
void reader_give_fact(struct reader *reader, struct job *job, enum fact fact, const struct bytes *words,
                      size_t count);
