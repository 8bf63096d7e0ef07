/* A small set, packed into a row's value in one of two ways:
 *
 *   | width, 1 to 8 | integer | ...            up to 512, ascending, each of that many bytes, lowest first
 *   | 0 | count | length | member | ...        up to 128, each of up to 255 bytes, as they were added
 *
 * The first lasts while every member is an integer as Redis writes it. Packs are logged as they are, so this
 * is part of the file format. Any thread. */
#pragma once

#include "types/field.h"

extern const struct pack_form MEMBER_PACK;
