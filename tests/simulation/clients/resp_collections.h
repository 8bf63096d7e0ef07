/* The replies of COLLECTION_VERBS that hold more than a number. */
#pragma once

#include "model/model.h"

/* Takes an array or a bulk string, which is not nil, off the front of the reply. */
struct outcome resp_collections_take(struct bytes *reply, const struct step *step);
