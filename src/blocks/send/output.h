/* The bytes that wait for one socket, each with the epoch that must be on disk before it may leave. Only
 * send. */
#pragma once

#include "signals/connection.h"
#include "signals/reply.h"

/* The reply must not be empty. False if there is no memory; a part of it may have been appended then. */
bool output_append(struct output *output, const struct reply *reply, uint64_t durable_epoch);

/* Lists the leading bytes that may leave, and returns how many entries that took. */
size_t output_gather(const struct output *output, uint64_t durable_epoch, struct iovec *vector,
                     size_t capacity);
bool output_is_held(const struct output *output, uint64_t durable_epoch);
void output_consume(struct output *output, size_t length);
