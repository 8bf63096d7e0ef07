/* Draws commands on the scenario's kinds of collection. Most bring or take a few elements. Some bring a long
 * run, so that collections pass from their small form to their large one. */
#pragma once

#include "dataset.h"

/* One that blocks has a short timeout. */
struct step *collections_draw(const struct key_range *database);

/* Whether one of the kinds has a blocking command. */
bool collections_can_block(void);
/* A blocking command, mostly without a timeout. */
struct step *collections_draw_wait(const struct key_range *database);
/* Adds to the first key of that blocking command, so that it would have something to take. */
struct step *collections_draw_feed(const struct step *wait);

/* The reads that show all of a key, whichever of the kinds it holds. */
void collections_add_reads(struct entry *audit, unsigned key);
