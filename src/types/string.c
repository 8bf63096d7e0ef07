#include "types/string.h"

#include <baton/wire.h>

#include "store/row_cursor.h"

static bool is_valid(const struct change *change)
{
    enum string_change type = (enum string_change)change->type;
    return change->type == CHANGE_PUT ||
           ((type == STRING_EXTEND || type == STRING_OVERWRITE) && change->part.length == 0 &&
            change->number <= BATON_VALUE_BYTES_MAX - change->value.length);
}

/* A checkpoint may hold a later, shorter string, which a later record then puts whole. */
static bool amend(struct row_cursor *cursor, const struct change *change, bool must)
{
    if ((enum string_change)change->type == STRING_OVERWRITE)
        return row_cursor_overwrite(cursor, change->number, change->value, must);
    return change->number > cursor->row->value_length ||
           row_cursor_extend(cursor, change->number, change->value, must);
}

const struct row_type STRING_TYPE = {
    .name = "string", .is_shareable = true, .is_valid = is_valid, .amend = amend};
