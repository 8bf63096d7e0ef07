#include "tables/value.h"

#include "base/bytes.h"
#include "base/hints.h"
#include "base/progress.h"
#include "base/require.h"

#include <baton/status.h>
#include <float.h>
#include <math.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds every 64-bit integer");

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static __int128 as_integer(struct baton_value value)
{
    return value.kind == BATON_KIND_INT ? (__int128)value.integer : (__int128)value.natural;
}

static long double as_real(struct baton_value value)
{
    if (value.kind == BATON_KIND_REAL)
        return value.real;
    return value.kind == BATON_KIND_INT ? (long double)value.integer : (long double)value.natural;
}

static bool is_nan(struct baton_value value)
{
    return value.kind == BATON_KIND_REAL && isnan(value.real);
}

int value_compare(struct baton_value a, struct baton_value b)
{
    if (a.kind == BATON_KIND_NULL || b.kind == BATON_KIND_NULL)
        return ORDER_OF(a.kind != BATON_KIND_NULL, b.kind != BATON_KIND_NULL);
    require(value_kinds_compare(a.kind, b.kind));
    if (a.kind == BATON_KIND_BYTES) {
        /* One search of an index among the longest values takes seconds. */
        if (unlikely(MIN(a.length, b.length) > 16 * KIB))
            progress_show();
        int order = a.length && b.length ? memcmp(a.bytes, b.bytes, MIN(a.length, b.length)) : 0;
        return order ? ORDER_OF(order, 0) : ORDER_OF(a.length, b.length);
    }
    if (a.kind != BATON_KIND_REAL && b.kind != BATON_KIND_REAL)
        return ORDER_OF(as_integer(a), as_integer(b));
    if (is_nan(a) || is_nan(b))
        return ORDER_OF(is_nan(a), is_nan(b));
    return ORDER_OF(as_real(a), as_real(b));
}

static double compute_real(enum baton_wire_operation operation, double a, double b)
{
    switch (operation) {
    case BATON_WIRE_OP_ADD:
        return a + b;
    case BATON_WIRE_OP_SUBTRACT:
        return a - b;
    case BATON_WIRE_OP_MULTIPLY:
        return a * b;
    case BATON_WIRE_OP_DIVIDE:
        return a / b;
    default:
        return fmod(a, b);
    }
}

/* False if the result is out of range. The operands have 65 bits, so only a product can overflow on the way.
 */
static bool compute_integer(enum baton_wire_operation operation, __int128 a, __int128 b, __int128 *result)
{
    switch (operation) {
    case BATON_WIRE_OP_ADD:
        *result = a + b;
        break;
    case BATON_WIRE_OP_SUBTRACT:
        *result = a - b;
        break;
    case BATON_WIRE_OP_MULTIPLY:
        if (__builtin_mul_overflow(a, b, result))
            return false;
        break;
    case BATON_WIRE_OP_DIVIDE:
        *result = a / b;
        break;
    default:
        *result = a % b;
    }
    return *result >= INT64_MIN && *result <= UINT64_MAX;
}

int value_compute(enum baton_wire_operation operation, struct baton_value a, struct baton_value b,
                  struct baton_value *result)
{
    require(operation >= BATON_WIRE_OP_ADD && operation <= BATON_WIRE_OP_REMAINDER);
    if (a.kind == BATON_KIND_NULL || b.kind == BATON_KIND_NULL)
        return BATON_NULL_ARITHMETIC;
    if (a.kind == BATON_KIND_BYTES || b.kind == BATON_KIND_BYTES)
        return BATON_TYPE_MISMATCH;
    if (operation >= BATON_WIRE_OP_DIVIDE && value_compare(b, baton_int(0)) == 0)
        return BATON_DIVISION_BY_ZERO;
    if (a.kind == BATON_KIND_REAL || b.kind == BATON_KIND_REAL) {
        *result = baton_real(compute_real(operation, (double)as_real(a), (double)as_real(b)));
        return BATON_OK;
    }
    __int128 exact = 0;
    if (!compute_integer(operation, as_integer(a), as_integer(b), &exact))
        return BATON_OUT_OF_RANGE;
    *result = exact > INT64_MAX ? baton_uint((uint64_t)exact) : baton_int((int64_t)exact);
    return BATON_OK;
}
