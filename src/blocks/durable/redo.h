/* An ldm's redo: the changes of the open epochs, until they are sealed. Only that ldm's thread. */
#pragma once

#include "store/change.h"
#include "store/partition.h"

struct redo;

/* The open epoch. The ldm asks each time after it has dequeued signals. */
uint64_t redo_current_epoch(struct redo *redo);

/* Whether a transaction may log that many changes, with that many bytes of keys, fields and values between
 * them: BATON_OK, BATON_REDO_FULL or BATON_REDO_TOO_LARGE. What was allowed may be logged a little later. */
int redo_check(struct redo *redo, size_t bytes, size_t change_count, bool only_frees);

/* These can't fail. The epoch is the current one, or the one that tc chose while this ldm held a pin. */
void redo_log(struct redo *redo, uint64_t epoch, const struct partition *partition,
              const struct change *change);
/* The partition's `kv` was emptied, and its generation raised. */
void redo_log_emptying(struct redo *redo, uint64_t epoch, const struct partition *partition);

/* Keeps the current epoch, which it returns, from being sealed. */
uint64_t redo_pin(struct redo *redo);
void redo_unpin(struct redo *redo, uint64_t epoch);
