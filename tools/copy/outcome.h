/* How a run of `baton copy` ended, as text or JSON, and as an exit status. */
#pragma once

#include "copy/migration.h"

struct outcome {
    bool has_copied, has_followed, has_compared; /* each only if it came to its end */
    bool has_caught_up;
    uint64_t duration_ns;
};

enum exit_status outcome_report(const struct migration *migration, const struct outcome *outcome,
                                bool as_json);
