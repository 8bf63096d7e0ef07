#include <stdlib.h>

#include "keyspace_fixture.h"
#include "types/stream.h"
#include "unit_test.h"

struct fixture {
    struct sandbox *sandbox;
    uint64_t next_entry;
    struct stream_record record;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_need_aligned(sizeof *fixture);
    fixture->sandbox = sandbox_create();
    sandbox_apply(fixture->sandbox, LIVE, (struct change){CHANGE_PUT, ROW_STREAM, .is_large = true});
    return 0;
}

static int tear_down(void **state)
{
    sandbox_destroy(((struct fixture *)*state)->sandbox);
    free(*state);
    return 0;
}

static struct stream *stream_at(struct fixture *fixture, const char *key)
{
    return stream_of(sandbox_seek(fixture->sandbox, key).row);
}

#define DESCRIBE(text, value) buffer_append_needed(text, bytes_of(&(value), sizeof(value)))

static void describe_bytes(struct buffer *text, struct bytes bytes)
{
    DESCRIBE(text, bytes.length);
    buffer_append_needed(text, bytes);
}

static void describe_entries(struct buffer *text, struct stream_entries *entries, bool is_reversed)
{
    struct stream_walk walk;
    stream_walk_start(&walk, entries, (struct stream_range){STREAM_ID_MIN, STREAM_ID_MAX}, is_reversed);
    uint64_t count = 0;
    struct stream_id previous = STREAM_ID_MIN;
    for (struct stream_entry entry; stream_walk_next(&walk, &entry); previous = entry.id, count++) {
        require(count == 0 || (is_reversed ? stream_id_is_before(entry.id, previous)
                                           : stream_id_is_before(previous, entry.id)));
        DESCRIBE(text, entry.id);
        describe_bytes(text, entry.names);
        describe_bytes(text, entry.values);
    }
    require(count == stream_entries_count(entries));
}

static void describe_pending(struct buffer *text, struct stream_group *group,
                             const struct stream_consumer *consumer)
{
    struct stream_pending_walk walk;
    stream_pending_walk_start(&walk, group, consumer, STREAM_ID_MIN);
    uint64_t count = 0;
    for (const struct stream_pending *pending; (pending = stream_pending_walk_next(&walk)); count++) {
        struct stream_delivery delivery = stream_pending_delivery(pending);
        DESCRIBE(text, delivery);
        describe_bytes(text, stream_consumer_name(stream_group_owner(group, pending)));
    }
    require(count == (consumer ? consumer->pending_count : group->pending.count));
}

/* All that commands can see of it, checked on the way. The caller frees it. */
static struct buffer stream_describe(struct stream *stream)
{
    struct buffer text = {0};
    DESCRIBE(&text, stream->counters);
    describe_entries(&text, &stream->entries, false);
    describe_entries(&text, &stream->entries, true);
    struct rank_cursor groups, consumers;
    for (bool more = rank_cursor_first(&groups, &stream->groups); more; more = rank_cursor_next(&groups)) {
        struct stream_group *group = stream_group_at(&groups);
        describe_bytes(&text, stream_group_name(group));
        DESCRIBE(&text, group->position);
        describe_pending(&text, group, NULL);
        for (more = rank_cursor_first(&consumers, &group->consumers); more;
             more = rank_cursor_next(&consumers)) {
            const struct stream_consumer *consumer = stream_consumer_at(&consumers);
            describe_bytes(&text, stream_consumer_name(consumer));
            DESCRIBE(&text, consumer->times);
            describe_pending(&text, group, consumer);
        }
    }
    return text;
}

/* Frees the description. */
static bool stream_matches(struct stream *stream, struct buffer expected)
{
    struct buffer found = stream_describe(stream);
    require(found.data && expected.data);
    bool matches = bytes_equal(buffer_bytes(&found), buffer_bytes(&expected));
    buffer_free(&found);
    buffer_free(&expected);
    return matches;
}

static void assert_other_is_as_live(struct fixture *fixture)
{
    assert_true(stream_matches(stream_at(fixture, OTHER), stream_describe(stream_at(fixture, LIVE))));
}

static uint64_t below(struct fixture *fixture, uint64_t limit)
{
    return random_below(&fixture->sandbox->random, limit);
}

static void change(struct fixture *fixture, struct change change)
{
    sandbox_apply(fixture->sandbox, LIVE, change);
    change.key = bytes_of_string(LIVE);
    redo_log(&fixture->sandbox->redo, sandbox_seek(fixture->sandbox, LIVE).partition, 0, &change);
}

static struct stream_id id_of(uint64_t entry)
{
    return (struct stream_id){entry / 7, entry % 7};
}

static struct stream_id recent_id(struct fixture *fixture)
{
    uint64_t age = below(fixture, below(fixture, 2) ? 30 : 1500);
    return id_of(fixture->next_entry - MIN(age, fixture->next_entry));
}

static struct bytes some_name(struct fixture *fixture, uint64_t choices)
{
    return bytes_of("abcdefghijklmnopqrstuvwxyz", below(fixture, choices));
}

static void add_entry(struct fixture *fixture, char name, size_t length)
{
    uint8_t value[5000], fields[sizeof value + 16];
    memset(value, (int)below(fixture, 256), length);
    uint8_t *end = stream_write_text(fields, bytes_of((char[]){1, 1, name}, 3));
    end = stream_write_text(end, bytes_of(value, length));
    struct stream_key key;
    struct change add = stream_change(STREAM_ADD, stream_key_of(&key, id_of(++fixture->next_entry)),
                                      bytes_of(fields, (size_t)(end - fields)));
    add.number = stream_at(fixture, LIVE)->counters.entries_added + 1;
    change(fixture, add);
}

static void trim_through(struct fixture *fixture, struct stream_id id)
{
    struct stream_key key;
    change(fixture, stream_change(STREAM_TRIM, stream_key_of(&key, id), bytes_of(NULL, 0)));
}

static void change_ids(struct fixture *fixture, enum stream_change_type type, struct bytes group)
{
    stream_record_ids(&fixture->record, type, group);
    for (uint64_t left = 1 + below(fixture, 3); left > 0; left--)
        stream_record_add_id(&fixture->record, recent_id(fixture));
    change(fixture, fixture->record.change);
}

static void change_entries(struct fixture *fixture)
{
    uint64_t choice = below(fixture, 1000);
    if (choice < 900) {
        add_entry(fixture, below(fixture, 5) ? 'f' : 'g', below(fixture, choice < 10 ? 5000 : 20));
    } else if (choice < 990) {
        change_ids(fixture, STREAM_REMOVE, bytes_of(NULL, 0));
    } else if (choice < 999) {
        trim_through(fixture,
                     id_of(fixture->next_entry - MIN(fixture->next_entry, 500 + below(fixture, 900))));
    } else {
        /* XSETID lets ids be used again. */
        trim_through(fixture, STREAM_ID_MAX);
        fixture->next_entry -= MIN(fixture->next_entry, below(fixture, 300));
        stream_record_counters(&fixture->record, (struct stream_counters){id_of(fixture->next_entry),
                                                                          recent_id(fixture), choice});
        change(fixture, fixture->record.change);
    }
}

static void set_group(struct fixture *fixture, struct bytes name)
{
    stream_record_group(&fixture->record, name,
                        (struct stream_position){recent_id(fixture), (int64_t)below(fixture, 9) - 1});
    change(fixture, fixture->record.change);
}

static void start_consumer(struct fixture *fixture, struct bytes group, struct bytes name)
{
    struct stream_times times = {(int64_t)below(fixture, 999), (int64_t)below(fixture, 9) - 1};
    stream_record_consumer(&fixture->record, group, name, times);
}

static void deliver(struct fixture *fixture, struct stream_id id)
{
    stream_record_add_delivery(&fixture->record,
                               (struct stream_delivery){id, (int64_t)below(fixture, 999), below(fixture, 9)});
}

static void change_group(struct fixture *fixture, struct bytes group)
{
    uint64_t choice = below(fixture, 1000);
    if (choice < 50 || !stream_find_group(stream_at(fixture, LIVE), group)) {
        set_group(fixture, group);
    } else if (choice < 700) {
        start_consumer(fixture, group, some_name(fixture, 20));
        for (uint64_t left = below(fixture, 5); left > 0; left--)
            deliver(fixture, recent_id(fixture));
        change(fixture, fixture->record.change);
    } else if (choice < 965) {
        change_ids(fixture, STREAM_ACKNOWLEDGE, group);
    } else if (choice < 995) {
        change(fixture, stream_change(STREAM_DROP_CONSUMER, group, some_name(fixture, 20)));
    } else {
        change(fixture, stream_change(STREAM_DROP_GROUP, group, bytes_of(NULL, 0)));
    }
}

static void make_a_record(struct fixture *fixture)
{
    if (below(fixture, 5000) == 0)
        change(fixture, (struct change){CHANGE_PUT, ROW_STREAM, .is_large = true});
    else if (below(fixture, 2))
        change_entries(fixture);
    else
        change_group(fixture, some_name(fixture, 4));
}

/* Ids are whole numbers here. */
static void run_a_command(struct fixture *fixture)
{
    struct sandbox *sandbox = fixture->sandbox;
    unsigned choice = below(fixture, 100), group = below(fixture, 2), consumer = below(fixture, 5);
    unsigned id = fixture->next_entry - below(fixture, MIN(fixture->next_entry, 600));
    unsigned count = 1 + below(fixture, below(fixture, 10) ? 4 : 500);
    if (choice < 55)
        sandbox_run(sandbox, "xadd " LIVE " maxlen %s 700 %u f %0*d", choice % 2 ? "~" : "=",
                    (unsigned)++fixture->next_entry, (int)count, 0);
    else if (choice < 60)
        sandbox_run(sandbox, "xdel " LIVE " %u %u", id, id + 1);
    else if (choice < 75)
        sandbox_run(sandbox, "xreadgroup group %u %u count %u streams " LIVE " %s", group, consumer, count,
                    choice % 3 ? ">" : "0");
    else if (choice < 85)
        sandbox_run(sandbox, "xack " LIVE " %u %u %u", group, id, id + 2);
    else if (choice < 89)
        sandbox_run(sandbox, "xclaim " LIVE " %u %u 0 %u %u force lastid %u", group, consumer, id, id + 1,
                    id);
    else if (choice < 93)
        sandbox_run(sandbox, "xautoclaim " LIVE " %u %u 0 %u count %u", group, consumer, id, count);
    else if (choice < 97)
        sandbox_run(sandbox, "xgroup %s " LIVE " %u %u", choice % 2 ? "create" : "setid", group, id);
    else if (choice < 99 || count > 1)
        sandbox_run(sandbox, "xgroup delconsumer " LIVE " %u %u", group, consumer);
    else
        sandbox_run(sandbox, "xgroup destroy " LIVE " %u", group);
}

typedef void changer(struct fixture *fixture);

static void change_at_random(struct fixture *fixture, changer *change_once, uint64_t most)
{
    for (uint64_t left = below(fixture, most + 1); left > 0; left--)
        change_once(fixture);
}

static void check_replays(struct fixture *fixture, changer *change_once, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        change_at_random(fixture, change_once, 1500);
        sandbox_start_log(fixture->sandbox);
        change_at_random(fixture, change_once, below(fixture, 2) ? 500 : 0);
        struct sandbox_copy copy = sandbox_start_copy(fixture->sandbox);
        uint64_t between_max = below(fixture, 30), bytes = below(fixture, 1500), beside = 0;
        while (sandbox_copy_slice(&copy, bytes)) {
            /* A backup goes on beside it, and is sometimes given up. */
            beside = STREAM_TYPE.copy_slice(stream_at(fixture, LIVE), below(fixture, 20) ? beside : 0, 0,
                                            sandbox_ignore_part, NULL);
            change_at_random(fixture, change_once, between_max);
            sandbox_replay_some(fixture->sandbox);
        }
        sandbox_replay_log(fixture->sandbox);
        assert_other_is_as_live(fixture);
    }
}

static void any_records_replayed_over_a_copy_of_later_moments_give_the_live_stream(void **state)
{
    check_replays(*state, make_a_record, 100);
}

static void what_commands_log_replayed_over_a_copy_of_later_moments_gives_the_live_stream(void **state)
{
    check_replays(*state, run_a_command, 50);
}

static void a_stream_is_the_same_when_it_is_copied_or_handed_over(void **state)
{
    struct fixture *fixture = *state;
    for (int round = 0; round < 30; round++) {
        change_at_random(fixture, make_a_record, 3000);
        sandbox_copy_whole(fixture->sandbox, below(fixture, 100000));
        assert_other_is_as_live(fixture);
        struct buffer before = stream_describe(stream_at(fixture, LIVE));
        sandbox_move(fixture->sandbox, LIVE, OTHER);
        sandbox_move(fixture->sandbox, OTHER, LIVE);
        assert_true(stream_matches(stream_at(fixture, LIVE), before));
    }
}

enum { MANY = 60000, KEPT_ONE_IN = 16 };

static const struct bytes GROUP = {(const uint8_t *)"g", 1};

/* All in one millisecond, so that only the ids' second halves tell them apart. */
static void make_many_pending(struct fixture *fixture, uint32_t consumers)
{
    set_group(fixture, GROUP);
    for (uint32_t i = 0; i < MANY; i++) {
        uint32_t consumer = i % consumers;
        start_consumer(fixture, GROUP, bytes_of(&consumer, sizeof consumer));
        deliver(fixture, (struct stream_id){1, i});
        sandbox_apply(fixture->sandbox, LIVE, fixture->record.change);
    }
}

static void a_copy_comes_in_small_slices_and_ends_though_the_stream_outgrows_it(void **state)
{
    struct fixture *fixture = *state;
    make_many_pending(fixture, 1);
    while (fixture->next_entry < MANY)
        add_entry(fixture, 'f', 10);
    struct sandbox_copy copy = sandbox_start_copy(fixture->sandbox);
    uint64_t next_pending = MANY;
    for (int slices = 0; sandbox_copy_slice(&copy, 2 * KIB); slices++, copy.size.bytes = 0) {
        assert_in_range(copy.size.bytes, 0, 8 * KIB);
        assert_in_range(slices, 0, 3000);
        start_consumer(fixture, GROUP, GROUP);
        for (int i = 0; i < 400 && stream_at(fixture, OTHER)->groups.count > 0; i++)
            deliver(fixture, (struct stream_id){1, next_pending++});
        sandbox_apply(fixture->sandbox, LIVE, fixture->record.change);
        for (int i = 0; i < 300 && stream_at(fixture, OTHER)->groups.count == 0; i++)
            add_entry(fixture, 'f', 10);
    }
    assert_in_range(stream_entries_count(&stream_at(fixture, OTHER)->entries), MANY, MANY + 100);
    assert_in_range(stream_find_group(stream_at(fixture, OTHER), GROUP)->pending.count, MANY, MANY + 400);
}

static void check_freed_in_slices(struct fixture *fixture, struct change drop)
{
    make_many_pending(fixture, MANY / 2);
    while (drop.type == CHANGE_DELETE && fixture->next_entry < 10 * MANY)
        add_entry(fixture, 'f', 1);
    assert_in_range(sandbox_free_in_slices(fixture->sandbox, drop), 1, 512 * KIB);
    assert_in_range(store_used_bytes(&fixture->sandbox->store), 0, 32 * KIB);
}

static void a_group_and_a_stream_are_freed_in_slices(void **state)
{
    check_freed_in_slices(*state, stream_change(STREAM_DROP_GROUP, GROUP, bytes_of(NULL, 0)));
    check_freed_in_slices(*state, (struct change){.type = CHANGE_DELETE});
}

static void entries_with_the_same_names_store_them_once(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 1000; i++)
        add_entry(fixture, 'f', 10);
    const struct stream_entries *entries = &stream_at(fixture, LIVE)->entries;
    assert_int_equal(entries->chunks.count, 10);
    assert_in_range(entries->bytes, 0, 1000 * 15);
}

static void compaction_gathers_what_is_left_of_consumers_and_pending_entries(void **state)
{
    skip_if_sanitized();
    struct fixture *fixture = *state;
    struct partition *partition = sandbox_seek(fixture->sandbox, LIVE).partition;
    make_many_pending(fixture, MANY);
    for (uint32_t consumer = 0; consumer < MANY; consumer++)
        if (consumer % KEPT_ONE_IN)
            change(fixture, stream_change(STREAM_DROP_CONSUMER, GROUP, bytes_of(&consumer, sizeof consumer)));
    struct buffer before = stream_describe(stream_at(fixture, LIVE));
    assert_true(arena_waste_bytes(&partition->arena) > partition->arena.tolerated_waste_bytes);
    while (compaction_run_slice(partition)) {
    }
    assert_in_range(arena_waste_bytes(&partition->arena), 0, 512 * KIB);
    assert_true(stream_matches(stream_at(fixture, LIVE), before));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(any_records_replayed_over_a_copy_of_later_moments_give_the_live_stream),
        FIXTURE_TEST(what_commands_log_replayed_over_a_copy_of_later_moments_gives_the_live_stream),
        FIXTURE_TEST(a_stream_is_the_same_when_it_is_copied_or_handed_over),
        FIXTURE_TEST(a_copy_comes_in_small_slices_and_ends_though_the_stream_outgrows_it),
        FIXTURE_TEST(a_group_and_a_stream_are_freed_in_slices),
        FIXTURE_TEST(entries_with_the_same_names_store_them_once),
        FIXTURE_TEST(compaction_gathers_what_is_left_of_consumers_and_pending_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
