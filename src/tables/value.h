/* The order of values, and arithmetic on them. Any thread. */
#pragma once

#include <baton/wire_table.h>

/* Numbers compare with numbers and bytes with bytes; NULL compares with all. */
static inline bool value_kinds_compare(enum baton_kind a, enum baton_kind b)
{
    return a == BATON_KIND_NULL || b == BATON_KIND_NULL || (a == BATON_KIND_BYTES) == (b == BATON_KIND_BYTES);
}

/* -1, 0 or 1, for values whose kinds compare. NULL comes first. Numbers of any kinds compare exactly, but for
 * a decimal, which meets a real as the nearest real. NaN is the greatest. Bytes compare as unsigned, and a
 * prefix comes before what extends it. */
int value_compare(struct baton_value a, struct baton_value b);

/* `operation` is from BATON_WIRE_OP_ADD to BATON_WIRE_OP_REMAINDER. Integers give the exact integer, rounded
 * toward zero, if it lies between INT64_MIN and UINT64_MAX; a real makes the result real, and else a decimal
 * makes it a decimal. Returns an enum baton_status. */
int value_compute(enum baton_wire_operation operation, struct baton_value a, struct baton_value b,
                  struct baton_value *result);
