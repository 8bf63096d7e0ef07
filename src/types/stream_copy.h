/* Copies a stream in slices, as row_type.h says. Where a copy stands is a group's name and an id, which is
 * too much for a position. So the stream keeps that as a *bookmark*, and the position is the bookmark's
 * number. A copy whose bookmark is not there starts again, which is always safe. Only the partition's owner.
 */
#pragma once

#include "types/stream.h"

uint64_t stream_copy_slice(void *body, uint64_t position, size_t bytes, part_visitor *visit, void *context);
