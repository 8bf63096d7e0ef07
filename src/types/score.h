/* A sorted set's score, as a field's value: the bytes of a double, highest first, without the zeros at their
 * end. So a small integer takes two or three. It is never NaN, and -0 is kept as 0. Any thread. */
#pragma once

#include <endian.h>
#include <math.h>

#include "types/field.h"

enum { SCORE_BYTES_MAX = sizeof(double) };
#define SCORE_SIGN (UINT64_C(1) << 63)

static inline uint64_t score_bits(double score)
{
    uint64_t bits;
    memcpy(&bits, &score, sizeof bits);
    return bits == SCORE_SIGN ? 0 : bits;
}

static inline struct bytes score_write(uint8_t room[static SCORE_BYTES_MAX], double score)
{
    uint64_t bits = score_bits(score), stored = htobe64(bits);
    memcpy(room, &stored, sizeof stored);
    return bytes_of(room, bits ? sizeof bits - (size_t)__builtin_ctzll(bits) / 8 : 0);
}

static inline double score_read(struct bytes value)
{
    uint64_t bits = 0;
    if (value.length >= sizeof(uint32_t)) {
        uint32_t head, tail;
        memcpy(&head, value.data, sizeof head);
        memcpy(&tail, value.data + value.length - sizeof tail, sizeof tail);
        bits = (uint64_t)be32toh(head) << 32 | (uint64_t)be32toh(tail) << 8 * (sizeof bits - value.length);
    } else {
        for (size_t i = 0; i < value.length; i++)
            bits |= (uint64_t)value.data[i] << (56 - 8 * i);
    }
    double score;
    memcpy(&score, &bits, sizeof score);
    return score;
}

static inline bool score_is_valid(struct bytes value)
{
    uint8_t room[SCORE_BYTES_MAX];
    return value.length <= SCORE_BYTES_MAX && !isnan(score_read(value)) &&
           bytes_equal(score_write(room, score_read(value)), value);
}

/* A place in the order of a sorted set. */
struct score_point {
    uint64_t number; /* it sorts as the score does */
    struct bytes member;
};

static inline uint64_t score_number(double score)
{
    uint64_t bits = score_bits(score);
    return bits & SCORE_SIGN ? ~bits : bits | SCORE_SIGN;
}

static inline struct score_point score_point_of(struct field field)
{
    return (struct score_point){score_number(score_read(field.value)), field.name};
}

static inline bool score_point_is_before(struct score_point a, struct score_point b)
{
    return a.number != b.number ? a.number < b.number : bytes_compare(a.member, b.member) < 0;
}
