#include "runtime/worker.h"
#include "signals/outbox.h"
#include "unit_test.h"

struct rig {
    struct worker worker;
    struct block ldm, send;
    struct connection connection;
    struct crew crew;
    struct time_source time;
    struct quota output_memory;
    struct outbox outbox;
    uint32_t next_id;
    struct tallies tallies;
    size_t chunk_bytes_max;
};

static uint64_t stand_still(struct time_source *time)
{
    (void)time;
    return 0;
}

static int set_up(void **state)
{
    struct rig *rig = *state = memory_need_aligned(sizeof *rig);
    rig->time.monotonic_ns = stand_still;
    rig->crew.time = &rig->time;
    rig->worker.crew = &rig->crew;
    block_init(&rig->ldm, NULL, 0, 0);
    block_init(&rig->send, NULL, 1, 0);
    rig->ldm.worker = &rig->worker;
    rig->output_memory.limit = MIB;
    rig->connection.send = &rig->send;
    rig->connection.output_memory = &rig->output_memory;
    tallies_init(&rig->tallies);
    outbox_init(&rig->outbox, &rig->ldm, &rig->tallies);
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    block_destroy(&rig->ldm);
    block_destroy(&rig->send);
    tallies_destroy(&rig->tallies);
    free(rig);
    return 0;
}

/* Writes that many replies in one turn, and takes them as send would. Returns how many bytes came. */
static size_t take_turn(struct rig *rig, int count, size_t length)
{
    static const uint8_t zeros[20 * KIB];
    for (int i = 0; i < count; i++) {
        struct request request = {
            .dialect = DIALECT_RESP2, .id = rig->next_id++, .connection = &rig->connection};
        outbox_reply(&rig->outbox, &request, BATON_OK, bytes_of(zeros, length), 0);
    }
    outbox_seal(&rig->outbox);
    struct channel *channel = &block_edge(&rig->ldm, &rig->send)->channel;
    channel_publish(channel);
    size_t bytes = 0;
    for (const struct signal *signal; channel_peek(channel, &signal); channel_consume(channel, 1)) {
        const struct reply *reply = (const struct reply *)signal;
        bytes += reply->length;
        rig->chunk_bytes_max = MAX(rig->chunk_bytes_max, reply->chunk->bytes.capacity);
        reply_chunk_release(reply->chunk);
    }
    return bytes;
}

static void replies_of_one_length_never_make_a_chunk_grow(void **state)
{
    struct rig *rig = *state;
    rig->output_memory.limit = GIB;
    for (size_t length = 100; length < 15 * KIB; length += 700)
        assert_int_equal(take_turn(rig, 200, length), 200 * length);
    assert_int_equal(rig->chunk_bytes_max, 16 * KIB);
}

static void only_a_client_past_its_own_share_pays_for_what_others_leave_unread(void **state)
{
    struct rig *rig = *state;
    quota_force(&rig->output_memory, 2 * MIB);
    for (int count = 1; count <= 16; count *= 2)
        assert_int_equal(take_turn(rig, count, REPLY_BLAMELESS_BYTES / (size_t)count), REPLY_BLAMELESS_BYTES);
    assert_false(connection_is_dropped(&rig->connection));
    assert_int_equal(take_turn(rig, 10, 8 * KIB), 16 * KIB);
    assert_true(connection_is_dropped(&rig->connection));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(replies_of_one_length_never_make_a_chunk_grow),
        FIXTURE_TEST(only_a_client_past_its_own_share_pays_for_what_others_leave_unread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
