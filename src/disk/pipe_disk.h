/* A disk with one file, which comes through a descriptor and is read from start to end, so it may be a pipe.
 * A read may start anywhere within the one before it. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "disk/disk.h"

struct pipe_disk {
    struct disk disk;
    int descriptor;
    int interruption; /* reads fail once this descriptor is readable */
    uint64_t offset;  /* of `kept` */
    struct buffer kept;
};

/* It closes neither descriptor. */
void pipe_disk_init(struct pipe_disk *source, int descriptor, int interruption);
void pipe_disk_destroy(struct pipe_disk *source);
