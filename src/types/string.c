#include "types/string.h"

#include <baton/wire.h>

#include "store/row_cursor.h"

static bool is_valid(const struct change *change)
{
    return change->type == CHANGE_PUT || (change->type == CHANGE_PUT_PART && change->part.length == 0 &&
                                          change->number <= BATON_VALUE_BYTES_MAX - change->value.length);
}

/* A checkpoint may hold a later, shorter string, which a later record then puts whole. */
static bool amend(struct row_cursor *cursor, const struct change *change, bool must)
{
    return change->number > cursor->row->value_length ||
           row_cursor_extend(cursor, change->number, change->value, must);
}

const struct row_type STRING_TYPE = {
    .name = "string", .is_shareable = true, .is_valid = is_valid, .amend = amend};
