/* The real disk: a directory of the file system, written with O_DIRECT where that is offered. */
#pragma once

#include "disk/disk.h"
#include "disk/folder.h"

/* NULL if it fails. An owner keeps the directory private. */
struct disk *directory_open(const char *path, enum folder_use use, struct failure *failure);
void directory_close(struct disk *disk);
