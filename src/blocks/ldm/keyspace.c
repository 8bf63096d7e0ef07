#include "blocks/ldm/keyspace.h"

#include "blocks/ldm/parking.h"
#include "blocks/ldm/shares.h"

static bool conflicts_with_any(const size_t counts[KEYSPACE_USE_COUNT], enum keyspace_use use)
{
    static const bool conflict[KEYSPACE_USE_COUNT][KEYSPACE_USE_COUNT] = {
        [KEYSPACE_SHARE] = {[KEYSPACE_EXCLUSIVE] = true},
        [KEYSPACE_WRITE] = {[KEYSPACE_SURVEY] = true, [KEYSPACE_EXCLUSIVE] = true},
        [KEYSPACE_SURVEY] = {[KEYSPACE_WRITE] = true, [KEYSPACE_EXCLUSIVE] = true},
        [KEYSPACE_EXCLUSIVE] = {true, true, true, true},
    };
    for (int other = 0; other < KEYSPACE_USE_COUNT; other++)
        if (counts[other] && conflict[use][other])
            return true;
    return false;
}

bool keyspace_allows(const struct keyspace *keyspace, enum keyspace_use use)
{
    return !conflicts_with_any(keyspace->holders, use) && !conflicts_with_any(keyspace->waiters, use);
}

void keyspace_take(struct keyspace *keyspace, enum keyspace_use use)
{
    keyspace->holders[use]++;
}

void keyspace_release(struct keyspace *keyspace, enum keyspace_use use)
{
    keyspace->holders[use]--;
    keyspace->has_changed |=
        use == KEYSPACE_EXCLUSIVE || (!keyspace->holders[use] && !TAILQ_EMPTY(&keyspace->waiting));
}

void keyspace_wait(struct keyspace *keyspace, struct plan_share *share)
{
    TAILQ_INSERT_TAIL(&keyspace->waiting, share, link);
    keyspace->waiters[plan_keyspace_use(share->plan)]++;
}

void keyspace_stop_waiting(struct keyspace *keyspace, struct plan_share *share)
{
    TAILQ_REMOVE(&keyspace->waiting, share, link);
    keyspace->waiters[plan_keyspace_use(share->plan)]--;
    keyspace->has_changed = true;
}

bool keyspace_resume_next(struct ldm *ldm)
{
    struct keyspace *keyspace = &ldm->keyspace;
    if (likely(!keyspace->has_changed))
        return false;
    keyspace->has_changed = false;
    /* First, so that a row of FLUSHALLs can't keep single operations out for good. */
    parking_resume_lines(ldm);

    size_t earlier[KEYSPACE_USE_COUNT] = {0};
    struct plan_share *share;
    TAILQ_FOREACH (share, &keyspace->waiting, link) {
        enum keyspace_use use = plan_keyspace_use(share->plan);
        if (!conflicts_with_any(keyspace->holders, use) && !conflicts_with_any(earlier, use)) {
            keyspace_stop_waiting(keyspace, share);
            shares_on_keyspace_free(ldm, share);
            break;
        }
        earlier[use]++;
    }
    return true;
}
