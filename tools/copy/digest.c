#include "copy/digest.h"

#include "base/memory.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct digest {
    XXH3_state_t state;
    struct sink sink;
    bool has_stream_counts;
    struct job *job;
    bool is_at_score;
};

static struct digest *digest_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct digest, sink);
}

static void begin_part(struct sink *sink, struct job *job, enum part part, uint64_t word_count)
{
    struct digest *digest = digest_of(sink);
    uint64_t opening[] = {part, word_count, part == PART_SUFFIX || part == PART_ELEMENT ? job->parts : 0};
    digest->job = job;
    digest->is_at_score = part == PART_SCORED;
    XXH3_64bits_reset(&digest->state);
    XXH3_64bits_update(&digest->state, opening, sizeof opening);
}

static void begin_word(struct sink *sink, uint64_t length)
{
    if (!digest_of(sink)->is_at_score)
        XXH3_64bits_update(&digest_of(sink)->state, &length, sizeof length);
}

static void add_piece(struct sink *sink, struct bytes piece)
{
    struct digest *digest = digest_of(sink);
    /* The two are equal as scores, and some servers keep only the second. */
    if (digest->is_at_score && bytes_equal(piece, bytes_of_string("-0")))
        piece = bytes_of_string("0");
    XXH3_64bits_update(&digest->state, piece.data, piece.length);
    if (digest->is_at_score)
        XXH3_64bits_update(&digest->state, "", 1);
    digest->is_at_score = false;
}

static void end_part(struct sink *sink)
{
    digest_of(sink)->job->digest += XXH3_64bits_digest(&digest_of(sink)->state);
}

uint64_t digest_of_fact(enum fact fact, const struct bytes *words, size_t count, bool has_stream_counts)
{
    if (fact == FACT_PENDING || (fact == FACT_POSITION && !has_stream_counts))
        count--;
    if (fact == FACT_COUNTERS && !has_stream_counts)
        count = 1;
    uint64_t hash = fact;
    for (size_t i = 0; i < count; i++)
        hash = XXH3_64bits_withSeed(words[i].data, words[i].length, hash);
    return hash;
}

static void add_fact(struct sink *sink, struct job *job, enum fact fact, const struct bytes *words,
                     size_t count)
{
    job->digest += digest_of_fact(fact, words, count, digest_of(sink)->has_stream_counts);
}

struct sink *digest_create(bool has_stream_counts)
{
    struct digest *digest = memory_need_aligned(sizeof *digest);
    digest->sink = (struct sink){begin_part, begin_word, add_piece, end_part, .add_fact = add_fact};
    digest->has_stream_counts = has_stream_counts;
    return &digest->sink;
}

void digest_free(struct sink *sink)
{
    free(digest_of(sink));
}
