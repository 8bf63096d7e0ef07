/* What an album (albums.h) holds after each of its steps: one collection, and a ring of strings of which most
 * are deleted. All follows from the album's life and the number of the step. */
#pragma once

#include "group/talk.h"

struct album_version {
    unsigned life; /* the attempt that made its first step; 0 if the album is absent */
    unsigned step; /* from 1 */
    unsigned attempt;
};

void album_pages_begin(void);
/* The commands that make that version out of the one before. */
void album_pages_say_step(struct talk *talk, unsigned range, struct album_version version);

/* Each pair says some commands, and then takes their replies, which must be right for the version. The first
 * says an MGET, whose reply has the version's key before the ring. */
void album_pages_ask_for_ring(struct talk *talk, unsigned range);
void album_pages_check_ring(struct bytes *replies, unsigned range, struct album_version version);
void album_pages_ask_for_collection(struct talk *talk, unsigned range);
void album_pages_check_collection(struct bytes *replies, unsigned range, struct album_version version);
