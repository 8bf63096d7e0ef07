#include <baton/status.h>

#include "disk/redo_space.h"
#include "unit_test.h"

/* Its script reserve is 4 MiB. */
static void init_space(struct redo_space *space, uint64_t allocated)
{
    redo_space_init(space, 16 * MIB);
    space->allocated = allocated;
}

static void a_running_script_keeps_other_writes_out_of_its_reserve(void **state)
{
    (void)state;
    struct redo_space space;
    init_space(&space, 6 * MIB);
    assert_int_equal(redo_space_begin_script(&space, 0), BATON_OK);
    assert_int_equal(redo_space_claim(&space, MIB, REDO_FOR_DATA), BATON_OK);
    assert_int_equal(redo_space_claim(&space, MIB, REDO_FOR_DATA), REDO_PENDING);
    assert_true(redo_space_try_claim_for_script(&space, 3 * MIB, REDO_FOR_DATA));
    redo_space_end_script(&space);
    assert_int_equal(redo_space_claim(&space, MIB, REDO_FOR_DATA), BATON_OK);
}

static void a_reserve_that_is_not_there_holds_up_no_other_write(void **state)
{
    (void)state;
    struct redo_space space;
    init_space(&space, 3 * MIB);
    assert_int_equal(redo_space_begin_script(&space, 0), REDO_PENDING);
    space.is_stuck = true;
    assert_int_equal(redo_space_begin_script(&space, 0), BATON_REDO_FULL);
    assert_int_equal(redo_space_claim(&space, 2 * MIB, REDO_FOR_DATA), BATON_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_running_script_keeps_other_writes_out_of_its_reserve),
        cmocka_unit_test(a_reserve_that_is_not_there_holds_up_no_other_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
