/* The first pass of recovery: finds where redo ends, and what the catalog is there. It changes nothing.
 * One thread at a time. */
#pragma once

#include "disk/manifest.h"

struct survey {
    struct manifest manifest;
    unsigned format; /* of the manifest */
    struct catalog checkpoint_catalog;
    struct catalog catalog;  /* at the end of redo */
    struct frame_chain head; /* after the last whole epoch */
    uint64_t epoch;
    int64_t unix_ms; /* when it was closed */
    bool torn;
};

/* Whether or not it succeeds, the survey must be freed. */
bool survey_take(struct survey *survey, struct disk *disk, struct failure *failure);
void survey_free(struct survey *survey);
