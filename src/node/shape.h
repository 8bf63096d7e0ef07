/* The workers of one layout. Making them is the part of a reshape that can fail, so it comes before the old
 * ones stop. Any thread. */
#pragma once

#include "signals/pipeline.h"

/* `layout_text` is a name or a ThreadConfig string; NULL takes the configured one. NULL on failure.
 * It has no blocks yet. */
struct shape *shape_create(struct pipeline *pipeline, const char *layout_text, unsigned responsiveness,
                           struct failure *failure);
/* Its blocks must be gone, or never have been built. */
void shape_destroy(struct shape *shape);

/* Both for the pipeline's present shape, while its threads stand still. */
void shape_build_blocks(struct pipeline *pipeline);
void shape_destroy_blocks(struct pipeline *pipeline);
