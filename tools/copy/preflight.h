/* What must hold of the two sides before anything is changed. A refusal halts the migration. */
#pragma once

#include "copy/migration.h"

struct preflight_options {
    bool writes;           /* to TO */
    bool is_from_one_node; /* of a cluster, knowingly */
};

bool preflight_check(struct migration *migration, struct preflight_options options);
