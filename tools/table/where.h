/* The conditions of `baton scan --where`, as a filter program. The main thread only. */
#pragma once

#include "common/cli.h"

#include <baton/program.h>

/* A finished program that accepts the rows which meet all the conditions, such as "age>=18". If one is wrong,
 * it says why and returns NULL. */
baton_program *where_compile(const baton_table *table, struct words conditions);
