/* What `baton cluster rebalance` prints as its result: lines as it goes, or JSON at the end. The main thread
 * only. */
#pragma once

#include "cluster/census.h"

struct account {
    bool is_json, is_dry_run;
    json_t *claim, *moves, *warnings;
};

struct account account_begin(bool is_json, bool is_dry_run);
void account_free(struct account *account);

void account_add_claim(struct account *account, unsigned group, const struct slot_set *slots);
void account_add_move(struct account *account, const struct move *move);
void account_warn_of_small_targets(struct account *account, const struct census *census,
                                   const struct plan *plan);
/* With the groups as they are once `plan` is carried out. */
void account_finish(const struct account *account, const struct census *census, const struct plan *plan,
                    unsigned drained);
