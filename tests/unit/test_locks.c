#include "store/locks.h"
#include "unit_test.h"

struct fixture {
    struct quota quota;
    struct locks locks;
    struct lock_owner a, b, c;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = test_calloc(1, sizeof *fixture);
    fixture->quota.limit = MIB;
    locks_init(&fixture->locks, &fixture->quota);
    return 0;
}

static void release_all(struct fixture *fixture, struct lock_owner *owner)
{
    for (struct claim *claim = LIST_FIRST(&owner->claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, in_owner);
        locks_release(&fixture->locks, claim);
    }
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    release_all(fixture, &fixture->a);
    release_all(fixture, &fixture->b);
    release_all(fixture, &fixture->c);
    assert_int_equal(fixture->locks.table.count, 0);
    locks_destroy(&fixture->locks);
    assert_int_equal(quota_used(&fixture->quota), 0);
    test_free(fixture);
    return 0;
}

/* Each owner is on a socket of its own. */
static struct lock_wish wish(struct lock_owner *owner, enum lock_mode mode)
{
    return (struct lock_wish){
        .name.key = bytes_of_string("key"), .mode = mode, .owner = owner, .socket = owner};
}

static bool claim(struct fixture *fixture, struct lock_owner *owner, enum lock_mode mode)
{
    struct lock_wish wanted = wish(owner, mode);
    struct claim *made = locks_claim(&fixture->locks, &wanted);
    made->waiter = owner;
    return made->is_granted;
}

static void *next_granted(struct fixture *fixture)
{
    struct claim *granted;
    return locks_grant_next(&fixture->locks, &granted);
}

static bool may_peek(struct fixture *fixture, const void *socket)
{
    struct lock_wish peek = wish(NULL, LOCK_PEEK);
    peek.socket = socket;
    return locks_allow(&fixture->locks, &peek);
}

static void a_reader_does_not_pass_a_waiting_writer(void **state)
{
    struct fixture *fixture = *state;
    assert_true(claim(fixture, &fixture->a, LOCK_SHARED));
    assert_false(claim(fixture, &fixture->b, LOCK_EXCLUSIVE));
    assert_false(claim(fixture, &fixture->c, LOCK_SHARED));

    release_all(fixture, &fixture->a);
    assert_ptr_equal(next_granted(fixture), &fixture->b);
    assert_null(next_granted(fixture));
    release_all(fixture, &fixture->b);
    assert_ptr_equal(next_granted(fixture), &fixture->c);
}

static void a_holder_upgrades_ahead_of_the_queue_but_not_past_other_holders(void **state)
{
    struct fixture *fixture = *state;
    assert_true(claim(fixture, &fixture->a, LOCK_SHARED));
    assert_true(claim(fixture, &fixture->b, LOCK_SHARED));
    assert_false(claim(fixture, &fixture->c, LOCK_EXCLUSIVE));
    assert_false(claim(fixture, &fixture->a, LOCK_EXCLUSIVE));

    release_all(fixture, &fixture->b);
    assert_ptr_equal(next_granted(fixture), &fixture->a);
    assert_null(next_granted(fixture));
    assert_int_equal(LIST_FIRST(&fixture->a.claims)->mode, LOCK_EXCLUSIVE);
    assert_null(LIST_NEXT(LIST_FIRST(&fixture->a.claims), in_owner));
}

static void a_committed_read_waits_only_for_its_own_socket(void **state)
{
    struct fixture *fixture = *state;
    assert_true(claim(fixture, &fixture->a, LOCK_EXCLUSIVE));
    assert_false(claim(fixture, &fixture->b, LOCK_EXCLUSIVE));
    assert_true(may_peek(fixture, &fixture->c));
    assert_false(may_peek(fixture, &fixture->b));
}

static struct claim *claim_key(struct fixture *fixture, struct lock_owner *owner, const char *key)
{
    struct lock_wish wanted = wish(owner, LOCK_EXCLUSIVE);
    wanted.name.key = bytes_of_string(key);
    return locks_claim(&fixture->locks, &wanted);
}

static void only_the_claim_that_closes_a_cycle_is_a_deadlock(void **state)
{
    struct fixture *fixture = *state;
    assert_true(claim_key(fixture, &fixture->a, "a")->is_granted);
    assert_true(claim_key(fixture, &fixture->b, "b")->is_granted);
    assert_true(claim_key(fixture, &fixture->c, "c")->is_granted);
    assert_false(locks_closes_cycle(claim_key(fixture, &fixture->a, "b")));
    assert_false(locks_closes_cycle(claim_key(fixture, &fixture->b, "c")));
    assert_true(locks_closes_cycle(claim_key(fixture, &fixture->c, "a")));
}

static void two_readers_that_both_upgrade_are_a_deadlock(void **state)
{
    struct fixture *fixture = *state;
    assert_true(claim(fixture, &fixture->a, LOCK_SHARED));
    assert_true(claim(fixture, &fixture->b, LOCK_SHARED));
    assert_false(locks_closes_cycle(claim_key(fixture, &fixture->a, "key")));
    assert_true(locks_closes_cycle(claim_key(fixture, &fixture->b, "key")));
}

static void an_owners_later_claims_follow_its_first_past_those_who_wait_for_it(void **state)
{
    struct fixture *fixture = *state;
    assert_true(claim(fixture, &fixture->a, LOCK_EXCLUSIVE));
    assert_false(claim(fixture, &fixture->b, LOCK_SHARED));
    assert_false(claim(fixture, &fixture->c, LOCK_EXCLUSIVE));
    assert_false(claim(fixture, &fixture->b, LOCK_PEEK));
    assert_false(claim(fixture, &fixture->b, LOCK_EXCLUSIVE));

    release_all(fixture, &fixture->a);
    assert_ptr_equal(next_granted(fixture), &fixture->b);
    assert_false(claim(fixture, &fixture->b, LOCK_SHARED));
    for (int i = 0; i < 3; i++)
        assert_ptr_equal(next_granted(fixture), &fixture->b);
    assert_null(next_granted(fixture));
}

static void a_committed_read_does_not_wait_for_strangers_behind_its_own_socket(void **state)
{
    struct fixture *fixture = *state;
    assert_true(claim(fixture, &fixture->a, LOCK_EXCLUSIVE));
    assert_false(claim(fixture, &fixture->b, LOCK_EXCLUSIVE));
    assert_false(claim(fixture, &fixture->c, LOCK_EXCLUSIVE));
    struct lock_wish peek = wish(NULL, LOCK_PEEK);
    peek.socket = &fixture->b;
    struct claim *read = locks_claim(&fixture->locks, &peek);
    read->waiter = read;

    release_all(fixture, &fixture->a);
    assert_ptr_equal(next_granted(fixture), &fixture->b);
    assert_ptr_equal(next_granted(fixture), read);
    locks_release(&fixture->locks, read);
    assert_null(next_granted(fixture));
}

static void a_key_in_the_wrong_partition_has_a_lock_of_its_own(void **state)
{
    struct fixture *fixture = *state;
    assert_true(claim(fixture, &fixture->a, LOCK_EXCLUSIVE));
    struct lock_wish astray = wish(&fixture->b, LOCK_EXCLUSIVE);
    astray.name.hash = 1;
    assert_true(locks_allow(&fixture->locks, &astray));
}

static void equal_hashes_do_not_make_equal_keys(void **state)
{
    struct fixture *fixture = *state;
    assert_true(claim(fixture, &fixture->a, LOCK_EXCLUSIVE));
    struct lock_wish other_key = wish(&fixture->b, LOCK_EXCLUSIVE), other_table = other_key;
    other_key.name.key = bytes_of_string("kex");
    other_table.name.table = 1;
    assert_true(locks_allow(&fixture->locks, &other_key));
    assert_true(locks_allow(&fixture->locks, &other_table));
}

static void a_claim_past_the_quota_is_refused(void **state)
{
    struct fixture *fixture = *state;
    fixture->quota.limit = 1;
    struct lock_wish wanted = wish(&fixture->a, LOCK_SHARED);
    assert_null(locks_claim(&fixture->locks, &wanted));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_reader_does_not_pass_a_waiting_writer),
        FIXTURE_TEST(a_holder_upgrades_ahead_of_the_queue_but_not_past_other_holders),
        FIXTURE_TEST(a_committed_read_waits_only_for_its_own_socket),
        FIXTURE_TEST(an_owners_later_claims_follow_its_first_past_those_who_wait_for_it),
        FIXTURE_TEST(a_committed_read_does_not_wait_for_strangers_behind_its_own_socket),
        FIXTURE_TEST(a_key_in_the_wrong_partition_has_a_lock_of_its_own),
        FIXTURE_TEST(only_the_claim_that_closes_a_cycle_is_a_deadlock),
        FIXTURE_TEST(two_readers_that_both_upgrade_are_a_deadlock),
        FIXTURE_TEST(equal_hashes_do_not_make_equal_keys),
        FIXTURE_TEST(a_claim_past_the_quota_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
