/* Deadlines as Redis's commands give them. */
#pragma once

#include "commands/access.h"
#include "commands/command.h"

/* Turns a time, in the form that enum command_option gives, into Unix milliseconds. If it is no number,
 * overflows, or is below `least`, this writes the error and returns false. */
bool deadlines_parse(struct access *access, struct bytes time, unsigned form, int64_t least,
                     const char *command_name, int64_t *deadline_ms, struct buffer *reply);

/* For a row that is there. A deadline that is not in the future deletes it. */
int deadlines_set(struct access *access, int64_t deadline_ms);
int deadlines_remove(struct access *access);

/* The deadline that a new value inherits. */
static inline int64_t deadlines_present(const struct access *access)
{
    return access->row ? row_deadline(access->row) : NO_DEADLINE;
}
