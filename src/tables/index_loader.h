/* Fills an empty ordered index with rows that stand still, as they do at a start.
 *
 * It sorts them in runs that fit the CPU's cache, and merges those onto the end of the tree. A run is freed
 * as the tree grows, so all this takes hardly more memory than the finished index. Only the partition's
 * owner. */
#pragma once

#include "store/hash_index.h"
#include "tables/ordered_index.h"

struct index_loader;

struct index_loader *index_loader_create(struct ordered_index *tree, struct hash_index *rows);
/* False once the tree has all rows. */
bool index_loader_run_slice(struct index_loader *loader);
/* Whether or not it has finished. It reads no row. */
void index_loader_destroy(struct index_loader *loader);
