#include "tables/value.h"

#include "base/bytes.h"
#include "base/hints.h"
#include "base/progress.h"
#include "base/require.h"

#include <baton/wire_row.h>
#include <float.h>
#include <math.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds every 64-bit integer");

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static __int128 as_integer(struct baton_value value)
{
    return value.kind == BATON_KIND_UINT ? (__int128)value.natural : (__int128)value.integer;
}

static unsigned scale_of(struct baton_value value)
{
    return value.kind == BATON_KIND_DECIMAL ? value.length : 0;
}

/* Its digits, with at least its own scale. 64 bits and 18 digits fit. */
static __int128 at_scale(struct baton_value value, unsigned scale)
{
    return as_integer(value) * baton_wire_power_of_ten(scale - scale_of(value));
}

static long double as_real(struct baton_value value)
{
    if (value.kind == BATON_KIND_REAL)
        return value.real;
    if (value.kind == BATON_KIND_DECIMAL)
        return baton_wire_decimal_to_real(value);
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
    if (a.kind != BATON_KIND_REAL && b.kind != BATON_KIND_REAL) {
        if (likely(scale_of(a) == scale_of(b)))
            return ORDER_OF(as_integer(a), as_integer(b));
        unsigned scale = MAX(scale_of(a), scale_of(b));
        return ORDER_OF(at_scale(a, scale), at_scale(b, scale));
    }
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

/* False if the result is out of range. The operands have 65 bits, so only a product can overflow 128. */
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

/* A quotient and a remainder have the larger scale of the two, as a sum does. */
static int compute_decimal(enum baton_wire_operation operation, struct baton_value a, struct baton_value b,
                           struct baton_value *result)
{
    unsigned scale = MAX(scale_of(a), scale_of(b));
    __int128 left = at_scale(a, scale), right = at_scale(b, scale), exact = 0;
    bool overflows = false;
    if (operation == BATON_WIRE_OP_MULTIPLY) {
        overflows = __builtin_mul_overflow(as_integer(a), as_integer(b), &exact);
        scale = scale_of(a) + scale_of(b);
    } else if (operation == BATON_WIRE_OP_DIVIDE) {
        overflows = __builtin_mul_overflow(left, baton_wire_power_of_ten(scale_of(b)), &exact);
        exact /= as_integer(b);
    } else {
        compute_integer(operation, left, right, &exact);
    }
    for (; scale > 0 && exact % 10 == 0 && (scale > BATON_DECIMAL_DIGITS_MAX || exact != (int64_t)exact);
         scale--)
        exact /= 10;
    if (overflows || scale > BATON_DECIMAL_DIGITS_MAX || exact != (int64_t)exact)
        return BATON_OUT_OF_RANGE;
    *result = baton_decimal((int64_t)exact, scale);
    return BATON_OK;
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
    if (a.kind == BATON_KIND_DECIMAL || b.kind == BATON_KIND_DECIMAL)
        return compute_decimal(operation, a, b, result);
    __int128 exact = 0;
    if (!compute_integer(operation, as_integer(a), as_integer(b), &exact))
        return BATON_OUT_OF_RANGE;
    *result = exact > INT64_MAX ? baton_uint((uint64_t)exact) : baton_int((int64_t)exact);
    return BATON_OK;
}
