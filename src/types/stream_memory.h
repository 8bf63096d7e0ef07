/* Moves and frees a stream's memory, as row_type.h says. Only the partition's owner. */
#pragma once

#include "types/stream.h"

uint64_t stream_memory_compact_slice(void **body, uint64_t position);
void *stream_memory_hand_over(void *body, struct partition *taker);
uint64_t stream_memory_free_slice(void *body, uint64_t position);
