#include "blocks/durable/redo.h"

#include "base/require.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define NOT_BUILT                                 \
    {                                             \
        fail_fast("durability is not built yet"); \
    }
uint64_t redo_current_epoch(struct redo *redo) NOT_BUILT
    int redo_check(struct redo *redo, size_t bytes, size_t change_count, bool only_frees) NOT_BUILT
    void redo_log(struct redo *redo, uint64_t epoch, const struct partition *partition,
                  const struct change *change) NOT_BUILT
    void redo_log_emptying(struct redo *redo, uint64_t epoch,
                           const struct partition *partition) NOT_BUILT uint64_t
    redo_pin(struct redo *redo) NOT_BUILT void redo_unpin(struct redo *redo, uint64_t epoch) NOT_BUILT
