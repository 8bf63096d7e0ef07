/* Applies records to the partitions of one ldm, in the order in which they come, a slice at a time.
 *
 * Files know nothing of partitions, so every applier sees every record, and takes those whose keys are its
 * own. It follows each dictionary and each emptied database as it meets them, and removes a row only where a
 * record says so, never by the clock. So its memory follows that of the node which wrote the records.
 * DataMemory is not enforced: what once fitted must load. Tables have no ordered indexes until the last
 * record is applied; then those are built in bulk. Only the partitions' owner. */
#pragma once

#include "disk/redo.h"
#include "disk/survey.h"
#include "store/store.h"

struct applier {
    struct store *store;
    /* It has every `stride`th partition, from `first` on. */
    unsigned first, stride;
    /* What recovery has found. NULL once the node has loaded: each dictionary then counts at once. */
    const struct survey *survey;
    bool keeps_unbuilt_indexes; /* in a group, their build may go on */
    /* If set, the records are another group's keys. They go to database 0, whatever they say, and are logged
     * here. */
    struct redo *redo;

    struct bytes records; /* those that are left: whole and sound */
    struct record_reader reader;
    uint32_t table;   /* the reader's table, under the id that it has in the store */
    bool skips_table; /* the records' table or generation is not the one that the store has */
    bool has_last_records;
    bool has_indexes;  /* they are defined, if not yet built */
    unsigned indexing; /* then: the partition whose indexes are next */
    bool is_malformed; /* a dictionary or a row can't be one; nothing more is applied */
};

/* The records must start a group (frame.h), and stay in place until the last slice. */
static inline void applier_start(struct applier *applier, struct bytes records, bool are_last)
{
    applier->has_last_records = are_last;
    applier->records = records;
    applier->reader = (struct record_reader){0};
}

/* False once nothing is left to do. */
bool applier_run_slice(struct applier *applier);
