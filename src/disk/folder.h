/* Making a directory, and holding it against other processes. Any one thread. */
#pragma once

#include "base/failure.h"

#define FOLDER_LOCK_NAME "batond.lock"

enum folder_use {
    FOLDER_OWN,     /* made if absent, and locked against every other user of it */
    FOLDER_INSPECT, /* locked against an owner, and left as it is */
    FOLDER_VISIT    /* somebody else's: neither locked nor changed */
};

struct folder {
    enum folder_use use;
    int descriptor;
    int lock_file;        /* -1 if there is none */
    bool found_lock_file; /* one that a crash left stays, so that a start that fails changes nothing */
};

/* The locks last until the close, or the end of the process. If this fails, there is nothing to close. */
bool folder_open(struct folder *folder, const char *path, enum folder_use use, struct failure *failure);
void folder_close(struct folder *folder);
/* Makes an owner's lock file again, if somebody has removed it. */
void folder_keep_locked(struct folder *folder);

/* Opens a file for reading and writing, and makes it if it is absent. -1 and errno if that fails. */
int folder_make_file(const struct folder *folder, const char *name);
/* If this is root, and the directory is absent, makes it for whoever owns the one that it is in. */
void folder_make_for_parents_owner(const char *path);
