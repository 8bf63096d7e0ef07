/* UsersFile: a line for each user, as in a Redis ACL file. One thread at a time. */
#pragma once

#include "base/failure.h"
#include "commands/users.h"

/* NULL if any line is not understood. The failure names the line, and never a password. */
struct users *users_file_read(const char *path, struct failure *failure);

/* The same for the text of a file, which it cuts up. */
struct users *users_file_parse(char *text, const char *path, struct failure *failure);
