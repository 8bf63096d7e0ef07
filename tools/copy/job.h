/* One key on its way from a server to a *sink*, which either writes it to another server or hashes it. */
#pragma once

#include "base/buffer.h"

enum job_state {
    JOB_READING,
    JOB_WHOLE,
    JOB_ABSENT,
    JOB_CHANGED, /* it changed so that reading could not go on */
    JOB_FAILED
};

enum { JOB_NO_DEADLINE = -1, JOB_CURSOR_BYTES = 48 };

struct job {
    struct bytes name;
    enum job_state state;
    char *trouble; /* why it failed, or what its copy lacks; else NULL */
    const struct key_type *type;
    int64_t deadline_ms;
    uint64_t parts; /* that the sink has been given */
    bool is_watched, has_groups;

    /* The reader's */
    const struct step *step;
    bool is_paged, is_at_end;
    uint64_t unread_bytes; /* an estimate */
    uint64_t page_size;
    char cursor[JOB_CURSOR_BYTES];
    struct buffer notes; /* words that a later step needs */
    size_t note_at;

    /* The sink's */
    uint64_t digest;
    bool is_written;
};

/* Makes it ready to be read from its start. */
void job_reset(struct job *job);
void job_free(struct job *job);
/* The first trouble is the one that is kept. */
__attribute__((format(printf, 2, 3))) void job_fail(struct job *job, const char *format, ...);
void job_note_flaw(struct job *job, const char *flaw);

void job_add_note(struct job *job, struct bytes word);
/* The note at `*at`, which moves on to the next. */
struct bytes job_note(const struct job *job, size_t *at);

/* What a value consists of. The words of a part may be of any size, and so come in pieces. */
enum part {
    PART_STRING,  /* its first STRING_PIECE_BYTES */
    PART_SUFFIX,  /* the next so many */
    PART_ELEMENT, /* of a list */
    PART_MEMBER,  /* of a set */
    PART_FIELD,   /* name, value */
    PART_SCORED,  /* score, member */
    PART_ENTRY    /* id, names and values */
};

#define STRING_PIECE_BYTES MIB

/* What else there is to a key. A stream's come in this order, with its entries before FACT_COUNTERS. */
enum fact {
    FACT_FIELD_DEADLINE, /* field, time */
    FACT_STREAM,
    FACT_GROUP,    /* group */
    FACT_CONSUMER, /* group, consumer */
    FACT_PENDING,  /* group, id, consumer, count of deliveries, time of the last */
    FACT_GROUP_END,
    FACT_COUNTERS, /* last id, entries added, greatest deleted id */
    FACT_POSITION  /* group, last delivered id, entries read */
};

struct sink {
    void (*begin_part)(struct sink *sink, struct job *job, enum part part, uint64_t word_count);
    void (*begin_word)(struct sink *sink, uint64_t length);
    void (*add_piece)(struct sink *sink, struct bytes piece);
    void (*end_part)(struct sink *sink);
    void (*add_fact)(struct sink *sink, struct job *job, enum fact fact, const struct bytes *words,
                     size_t count);
    /* These two may be NULL. The first is for a job that has become whole. */
    void (*end_key)(struct sink *sink, struct job *job);
    void (*end_wave)(struct sink *sink);
};
