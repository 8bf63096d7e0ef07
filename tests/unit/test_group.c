/* What the simulation does not stage, or seldom reaches: an arbiter that loses its data, operators who
 * overrule it, the edges of leases, and the largest records. */
#include <stdlib.h>

#include "unit_test.h"

#include "cluster/etcd_gateway.h"
#include "cluster/history.h"
#include "cluster/primary.h"

enum { SELF = 1, OTHER = 2, CLUSTER = 7, ARBITER = 9, TERM = 3, REVISION = 6, TIMEOUT_MS = 1000 };

#define LATER_NS (100 * NS_PER_SECOND)

/* Only its primary is in sync. */
static struct arbiter_answer answer_of(uint64_t revision, uint64_t term, uint64_t primary)
{
    return (struct arbiter_answer){
        .arbiter_id = ARBITER,
        .revision = revision,
        .record = {.cluster = CLUSTER,
                   .term = term,
                   .primary_disk = primary,
                   .primary_run = primary,
                   .timeout_ms = TIMEOUT_MS,
                   .member_count = 2,
                   .members = {{SELF, primary == SELF, {"a:1"}}, {OTHER, primary == OTHER, {"b:1"}}}}};
}

static void tell(struct group *group, struct arbiter_answer answer)
{
    group_on_answer(group, &answer, LATER_NS);
}

static struct group start(struct arbiter_answer answer)
{
    struct group group;
    struct group_self self = {
        {SELF, SELF, {"a:1"}}, .cluster = CLUSTER, .last_term = 1, .timeout_ms = TIMEOUT_MS};
    group_init(&group, &self, LATER_NS);
    tell(&group, answer);
    if (group.role == GROUP_TAKING_OVER)
        group_lead(&group, 0, LATER_NS);
    return group;
}

static bool serves(const struct group *group)
{
    return group_leads(group) && primary_lease_end_ns(group) > LATER_NS;
}

/* How long it is until it proposes anything, if that is under ten timeouts. */
static uint64_t ms_until_a_swap(struct group group)
{
    for (uint64_t ms = 0; ms < 10 * TIMEOUT_MS; ms += 10) {
        struct group_call call;
        group.is_calling = false;
        group_advance(&group, LATER_NS + ms * NS_PER_MS, &call);
        if (call.kind == GROUP_SWAP)
            return ms;
    }
    return UINT64_MAX;
}

static void a_record_that_went_back_is_not_trusted_when_its_revision_has_caught_up(void **state)
{
    (void)state;
    struct group group = start(answer_of(REVISION, TERM, OTHER));
    tell(&group, answer_of(REVISION - 1, TERM, OTHER));
    assert_true(group.is_record_lost);
    tell(&group, answer_of(REVISION + 1, TERM + 1, OTHER));
    assert_true(group.is_record_lost);
    tell(&group, answer_of(REVISION, TERM, OTHER));
    assert_false(group.is_record_lost);
}

static void a_primary_serves_on_beside_a_lost_record_until_that_has_a_rival_serving(void **state)
{
    (void)state;
    for (uint64_t revision = REVISION - 1; revision <= REVISION + 1; revision++) {
        struct group group = start(answer_of(REVISION, TERM, SELF));
        tell(&group, answer_of(revision, TERM + 1, OTHER));
        assert_true(group_leads(&group) && !serves(&group));
    }
    struct group group = start(answer_of(REVISION, TERM, SELF));
    tell(&group, answer_of(1, 1, OTHER));
    tell(&group, answer_of(1, 1, OTHER));
    assert_true(group.is_record_lost && serves(&group));
    tell(&group, answer_of(2, 2, OTHER));
    assert_false(serves(&group));
}

static void another_cluster_silences_a_primary_only_if_an_operator_has_forced_it(void **state)
{
    (void)state;
    struct group group = start(answer_of(REVISION, TERM, SELF));
    struct arbiter_answer foreign = answer_of(1, 1, OTHER);
    foreign.record.cluster++;
    tell(&group, foreign);
    assert_true(serves(&group));
    foreign.record.forced_ms = 1;
    tell(&group, foreign);
    assert_false(serves(&group));
}

static void a_forced_record_counts_whatever_its_revision(void **state)
{
    (void)state;
    for (uint64_t revision = REVISION - 1; revision <= REVISION + 1; revision++) {
        struct group group = start(answer_of(REVISION, TERM, SELF));
        struct arbiter_answer forced = answer_of(revision, TERM + 1, OTHER);
        forced.record.forced_ms = 1;
        tell(&group, forced);
        assert_int_equal(group.role, GROUP_DEPOSED);
    }
}

static void a_force_lapses_when_another_node_takes_over_first(void **state)
{
    (void)state;
    struct group group = start(answer_of(REVISION, TERM, OTHER));
    group_force(&group, 1);
    assert_int_equal(ms_until_a_swap(group), 0);
    tell(&group, answer_of(REVISION + 1, TERM + 1, OTHER));
    assert_int_equal(ms_until_a_swap(group), UINT64_MAX);
}

static void a_backup_that_hangs_takes_over_later_than_a_sound_one(void **state)
{
    (void)state;
    struct arbiter_answer both = answer_of(REVISION, TERM, OTHER);
    both.record.members[0].is_in_sync = true;
    struct group group = start(both);
    assert_int_equal(ms_until_a_swap(group), 1250);
    group.is_stalled = true;
    assert_int_equal(ms_until_a_swap(group), 3250);
}

static void a_node_that_has_just_started_keeps_a_promise_that_it_may_have_made(void **state)
{
    (void)state;
    struct arbiter_answer of_its_last_run = answer_of(REVISION, TERM, SELF);
    of_its_last_run.record.primary_run++;
    struct group group;
    struct group_self self = {
        {SELF, SELF, {"a:1"}}, .cluster = CLUSTER, .timeout_ms = TIMEOUT_MS, .started_ns = LATER_NS};
    group_init(&group, &self, LATER_NS);
    tell(&group, of_its_last_run);
    assert_int_equal(ms_until_a_swap(group), 1250);
}

static struct group start_with_a_backup(void)
{
    struct arbiter_answer both = answer_of(REVISION, TERM, SELF);
    both.record.members[1].is_in_sync = true;
    return start(both);
}

static void a_lease_counts_from_the_sending_of_its_heartbeat(void **state)
{
    (void)state;
    struct group group = start_with_a_backup();
    struct group_peer *backup =
        primary_on_join(&group, &(struct node_identity){OTHER, OTHER, {"b:1"}}, LATER_NS);
    primary_on_ack(&group, backup, 0, LATER_NS, LATER_NS + 900 * NS_PER_MS);
    assert_int_equal(primary_lease_end_ns(&group), LATER_NS + TIMEOUT_MS * NS_PER_MS);
}

static void another_disk_at_a_backups_address_gives_no_lease_and_commits_nothing(void **state)
{
    (void)state;
    struct group group = start_with_a_backup();
    primary_on_unlinked(primary_on_join(&group, &(struct node_identity){OTHER, OTHER, {"b:1"}}, LATER_NS));
    struct group_peer *stranger =
        primary_on_join(&group, &(struct node_identity){OTHER + 1, OTHER + 1, {"b:1"}}, LATER_NS);
    primary_on_shipped(&group, 1, 0, LATER_NS);
    primary_on_ack(&group, stranger, 1, LATER_NS, LATER_NS);
    primary_advance(&group, LATER_NS);
    assert_true(!serves(&group) && group.replicated_epoch == 0);
}

static void a_record_reads_back_and_no_prefix_of_it_passes_for_one(void **state)
{
    (void)state;
    struct group_record record = answer_of(REVISION, TERM, SELF).record, read;
    record.cluster = UINT64_MAX;
    char *json = group_record_encode(&record);
    for (size_t length = 0; length < strlen(json); length++)
        assert_false(group_record_decode(&read, bytes_of(json, length)));
    assert_true(group_record_decode(&read, bytes_of_string(json)) && group_record_equals(&read, &record));
    free(json);
}

/* In base64, with a generous allowance for its key and revisions. Frees the value. */
static size_t size_in_a_reply(char *value)
{
    size_t size = howmany(strlen(value), 3) * 4 + KIB;
    free(value);
    return size;
}

static void the_records_of_the_largest_cluster_fit_in_one_reply_of_etcd(void **state)
{
    (void)state;
    static struct slot_map map;
    slot_map_init(&map, 1, 0);
    map.has_move = true;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        map.owners[slot] = GROUP_COUNT_MAX - 1;
        map.since[slot] = UINT32_MAX - slot;
        slot_set_put(&map.move.slots, slot, slot % 3 != 0);
    }
    struct group_record record = {.term = INT64_MAX, .timeout_ms = UINT32_MAX, .forced_ms = INT64_MAX};
    for (; record.member_count < GROUP_MEMBERS_MAX; record.member_count++) {
        struct group_member *member = &record.members[record.member_count];
        member->is_in_sync = true;
        memset(member->address.text, 'a', sizeof member->address.text - 1);
    }
    size_t size = size_in_a_reply(slot_map_encode(&map)) +
                  GROUP_COUNT_MAX * size_in_a_reply(group_record_encode(&record));
    assert_in_range(size, 0, ETCD_REPLY_BYTES_MAX);
}

static void two_logs_are_the_same_up_to_the_earlier_end_of_their_last_common_term(void **state)
{
    (void)state;
    struct history one = {0};
    history_begin_term(&one, 1);
    struct history other = one, stale = one;
    one.last_epoch = 10;
    history_begin_term(&one, 2);
    other.last_epoch = 12;
    history_begin_term(&other, 3);
    one.last_epoch = other.last_epoch = 20;
    struct common_past common = history_compare(&one, &other);
    assert_true(common.exists && common.term == 1 && common.epoch == 10);
    assert_int_equal(history_compare(&other, &one).epoch, 10);

    for (uint64_t term = 4; term < 4 + MANIFEST_TERMS_MAX; term++, other.last_epoch++)
        history_begin_term(&other, term);
    assert_true(history_is_sound(&other));
    assert_false(history_compare(&other, &stale).exists);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_that_went_back_is_not_trusted_when_its_revision_has_caught_up),
        cmocka_unit_test(a_primary_serves_on_beside_a_lost_record_until_that_has_a_rival_serving),
        cmocka_unit_test(another_cluster_silences_a_primary_only_if_an_operator_has_forced_it),
        cmocka_unit_test(a_forced_record_counts_whatever_its_revision),
        cmocka_unit_test(a_force_lapses_when_another_node_takes_over_first),
        cmocka_unit_test(a_backup_that_hangs_takes_over_later_than_a_sound_one),
        cmocka_unit_test(a_node_that_has_just_started_keeps_a_promise_that_it_may_have_made),
        cmocka_unit_test(a_lease_counts_from_the_sending_of_its_heartbeat),
        cmocka_unit_test(another_disk_at_a_backups_address_gives_no_lease_and_commits_nothing),
        cmocka_unit_test(a_record_reads_back_and_no_prefix_of_it_passes_for_one),
        cmocka_unit_test(the_records_of_the_largest_cluster_fit_in_one_reply_of_etcd),
        cmocka_unit_test(two_logs_are_the_same_up_to_the_earlier_end_of_their_last_common_term),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
