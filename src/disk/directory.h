/* The real disk: a directory of the file system, written with O_DIRECT where that is offered. */
#pragma once

#include "disk/disk.h"

enum directory_use {
    DIRECTORY_OWN,     /* made if absent, kept private, and locked against every other user of it */
    DIRECTORY_INSPECT, /* locked against an owner, and left as it is */
    DIRECTORY_VISIT    /* somebody else's: neither locked nor changed */
};

/* NULL if it fails. The lock lasts until the close, or the end of the process. */
struct disk *directory_open(const char *path, enum directory_use use, struct failure *failure);
void directory_close(struct disk *disk);
