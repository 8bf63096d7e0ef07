/* The terms that a node's log has been through. Within a term, every log is a prefix of its primary's, so
 * two histories tell how far their logs are the same. Any thread. */
#pragma once

#include "disk/manifest.h"

struct history {
    uint64_t last_epoch;
    uint64_t term_count;
    /* A node that is catching up has some beyond its last epoch. */
    struct manifest_term terms[MANIFEST_TERMS_MAX];
};

struct common_past {
    bool exists;
    uint64_t term;  /* the last that both know */
    uint64_t epoch; /* the last that both have */
};

void history_of_manifest(struct history *history, const struct manifest *manifest, uint64_t last_epoch);
bool history_is_sound(const struct history *history);
/* 0 if it has none. */
uint64_t history_last_term(const struct history *history);

struct common_past history_compare(const struct history *one, const struct history *other);

/* For a node that takes over: the term starts with the next epoch. */
void history_begin_term(struct history *history, uint64_t term);
/* For a node that follows, and has no epoch past the common ones. */
void history_adopt(struct history *history, const struct history *primary, struct common_past common);
