#include "store/retired.h"
#include "unit_test.h"

/* Each block is one of `periods_needed`: the number of grace periods that must have ended before it is freed.
 */
enum { BLOCK_COUNT = 5000 };

struct fixture {
    struct retired retired;
    struct grace_periods periods;
    atomic_bool *has_ended;
    unsigned begun, ended, freed;
    unsigned periods_needed[BLOCK_COUNT];
};

static void begin(struct grace_periods *periods, atomic_bool *has_ended)
{
    struct fixture *fixture = CONTAINER_OF(periods, struct fixture, periods);
    assert_int_equal(fixture->begun++, fixture->ended);
    fixture->has_ended = has_ended;
}

static void await(struct grace_periods *periods, const atomic_bool *has_ended)
{
    (void)has_ended;
    struct fixture *fixture = CONTAINER_OF(periods, struct fixture, periods);
    fixture->ended = fixture->begun;
    if (fixture->has_ended)
        atomic_store(fixture->has_ended, true);
}

static void release(void *context, void *memory, size_t size)
{
    (void)size;
    struct fixture *fixture = context;
    assert_true(fixture->ended >= *(unsigned *)memory);
    fixture->freed++;
}

/* A block is unlinked only once it has been added, as in a walk of the index. */
static void retire_all(size_t block_bytes, size_t blocks_for_a_reclaim)
{
    struct fixture fixture = {.periods = {begin, await}};
    retired_init(&fixture.retired, 8 * MIB, release, &fixture);
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        retired_add(&fixture.retired, &fixture.periods, &fixture.periods_needed[i], block_bytes);
        fixture.periods_needed[i] = fixture.begun + 1;
        assert_true(fixture.retired.bytes <= 8 * MIB + block_bytes);
        if ((i + 1) % blocks_for_a_reclaim == 0) {
            await(&fixture.periods, NULL);
            retired_reclaim(&fixture.retired);
        }
    }
    retired_destroy(&fixture.retired);
    assert_int_equal(fixture.freed, BLOCK_COUNT);
}

static void a_block_waits_for_a_grace_period_that_began_after_it_was_unlinked(void **state)
{
    (void)state;
    for (size_t blocks_for_a_reclaim = 1; blocks_for_a_reclaim < BLOCK_COUNT; blocks_for_a_reclaim *= 3)
        retire_all(100, blocks_for_a_reclaim);
}

static void retired_memory_is_bounded_even_if_nobody_reclaims_it(void **state)
{
    (void)state;
    retire_all(5 * MIB, SIZE_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_waits_for_a_grace_period_that_began_after_it_was_unlinked),
        cmocka_unit_test(retired_memory_is_bounded_even_if_nobody_reclaims_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
