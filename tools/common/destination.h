/* A file that a command writes, and that gets its name only once it is whole. An interrupt removes the draft
 * and ends the process. Functions that return int return an exit status, and have reported any error. The
 * main thread only, and one file at a time. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct destination {
    const char *path; /* set only this; "-" is standard output */
    bool is_standard_output;
    char *final_path; /* where `path` leads, past any symbolic links */
    char *draft_path; /* NULL for a pipe or a device, which is written as it is */
    FILE *file;
};

/* Only its owner may read the draft. Close it even if this fails. */
int destination_open(struct destination *destination);
int destination_cannot_write(const struct destination *destination, int error);
int destination_publish(struct destination *destination);
void destination_close(struct destination *destination);
