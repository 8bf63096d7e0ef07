/* A link that speaks RESP2, to baton, Valkey or Redis. One thread at a time. */
#pragma once

#include "bench/link.h"

/* Connects and presents the password, or returns NULL. */
struct link *resp_link_open(const struct load_options *options, const struct rows *rows,
                            const baton_options *target, struct failure *failure);
