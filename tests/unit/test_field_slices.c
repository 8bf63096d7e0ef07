/* Hashes, sets and sorted sets under their commands, while they are copied, compacted and freed in slices. */
#include "keyspace_fixture.h"
#include "types/hash.h"
#include "unit_test.h"

#define SOURCE "source"

enum { ROUNDS = 300, SCORES = 50, RUN_LENGTH_MAX = 300, LONG_TEXT_BYTES = 260 };
static const enum row_kind KINDS[] = {ROW_HASH, ROW_SET, ROW_SORTED_SET};

struct fixture {
    struct sandbox *sandbox;
    struct random random;
    enum row_kind kind;
    int names;
    bool has_texts;
    struct buffer words;
    uint64_t compacted;
};

static int set_up(void **state)
{
    struct fixture *f = *state = memory_need_aligned(sizeof *f);
    f->sandbox = sandbox_create();
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    sandbox_destroy(f->sandbox);
    buffer_free(&f->words);
    free(f);
    return 0;
}

static int below(struct fixture *f, int limit)
{
    return (int)random_below(&f->random, (uint64_t)limit);
}

static struct row *row_of(struct fixture *f, const char *key)
{
    return sandbox_seek(f->sandbox, key).row;
}

/* Some texts are too long for a page. */
static void add_word(struct fixture *f, int number, bool may_be_text)
{
    char word[LONG_TEXT_BYTES + 2];
    sprintf(word, " %0*d", !may_be_text ? 1 : number % 100 == 99 ? LONG_TEXT_BYTES : number % 7, number);
    buffer_append(&f->words, bytes_of_string(word));
}

/* Mostly a few names, each with its score or value if they are to be put. They hold until the next call. */
static const char *draw_names(struct fixture *f, bool to_put)
{
    buffer_clear(&f->words);
    for (int left = 1 + below(f, below(f, 8) ? 3 : RUN_LENGTH_MAX); left > 0; left--) {
        if (to_put && f->kind == ROW_SORTED_SET)
            add_word(f, below(f, SCORES), false);
        add_word(f, below(f, f->names), f->has_texts);
        if (to_put && f->kind == ROW_HASH)
            add_word(f, below(f, 100), f->has_texts);
    }
    buffer_append(&f->words, bytes_of("", 1));
    return (const char *)f->words.data;
}

static void put_some(struct fixture *f, const char *key)
{
    static const char *const COMMANDS_BY_KIND[] = {
        [ROW_HASH] = "hset", [ROW_SET] = "sadd", [ROW_SORTED_SET] = "zadd"};
    sandbox_run(f->sandbox, "%s %s%s", COMMANDS_BY_KIND[f->kind], key, draw_names(f, true));
}

/* `way` is below 50. */
static void change_hash(struct fixture *f, int way)
{
    if (way < 35)
        sandbox_run(f->sandbox, "hdel " LIVE "%s", draw_names(f, false));
    else
        sandbox_run(f->sandbox, "%s " LIVE " %d 7", way % 2 ? "hincrby" : "hincrbyfloat", below(f, f->names));
}

static void change_set(struct fixture *f, int way)
{
    if (way < 25)
        sandbox_run(f->sandbox, "srem " LIVE "%s", draw_names(f, false));
    else if (way < 38)
        sandbox_run(f->sandbox, "spop " LIVE " %d", below(f, 20));
    else if (way < 48)
        sandbox_run(f->sandbox, "smove %s %d", way % 2 ? LIVE " " SOURCE : SOURCE " " LIVE,
                    below(f, f->names));
    else
        sandbox_run(f->sandbox, "%s " LIVE " " LIVE " " SOURCE, way % 2 ? "sunionstore" : "sdiffstore");
}

static void change_sorted_set(struct fixture *f, int way)
{
    int score = below(f, SCORES), rank = below(f, 200);
    if (way < 10)
        sandbox_run(f->sandbox, "zrem " LIVE "%s", draw_names(f, false));
    else if (way < 20)
        sandbox_run(f->sandbox, "zincrby " LIVE " %d.1 %d", score - SCORES / 2, below(f, f->names));
    else if (way < 30)
        sandbox_run(f->sandbox, "%s " LIVE " %d", way % 2 ? "zpopmin" : "zpopmax", below(f, 10));
    else if (way < 38)
        sandbox_run(f->sandbox, "zremrangebyscore " LIVE " (%d %d", score, score + below(f, 4));
    else if (way < 48)
        sandbox_run(f->sandbox, "zremrangebyrank " LIVE " %d %d", rank, rank + below(f, 30));
    else if (way == 48)
        sandbox_run(f->sandbox, "zunionstore " LIVE " 2 " LIVE " " SOURCE " aggregate max");
    else
        sandbox_run(f->sandbox, "zrangestore " LIVE " " LIVE " %d -1", rank);
}

/* The key gets another body, which may be of another kind. */
static void replace_key(struct fixture *f)
{
    if (below(f, 2))
        f->kind = KINDS[below(f, COUNT_OF(KINDS))];
    sandbox_run(f->sandbox, "del " SOURCE);
    for (int left = 1 + below(f, 20); left > 0; left--)
        put_some(f, SOURCE);
    sandbox_run(f->sandbox, below(f, 2) ? "rename " SOURCE " " LIVE : "copy " SOURCE " " LIVE " replace");
}

static void compact_a_slice(struct fixture *f)
{
    struct row *row = row_of(f, LIVE);
    if (!row || !row->is_large)
        return;
    void *body = row_body(row);
    uint64_t next = ROW_TYPES[row->kind]->compact_slice(&body, f->compacted);
    row_set_body(row, body);
    f->compacted = next == ROW_SLICES_END ? 0 : next;
}

static void change_some(struct fixture *f, int most)
{
    for (int left = below(f, most + 1); left > 0; left--, compact_a_slice(f)) {
        int way = below(f, 130);
        if (way == 129)
            replace_key(f);
        else if (way >= 50)
            put_some(f, LIVE);
        else
            (f->kind == ROW_HASH ? change_hash : f->kind == ROW_SET ? change_set : change_sorted_set)(f, way);
    }
}

static void assert_is_in(void *row, struct field field)
{
    struct bytes value;
    assert_true(hash_find(row, field.name, &value) && bytes_equal(value, field.value));
}

static void assert_other_is_as_live(struct fixture *f)
{
    struct row *live = row_of(f, LIVE), *other = row_of(f, OTHER);
    assert_int_equal(other ? other->kind : -1, live ? live->kind : -1);
    assert_int_equal(hash_count(other), hash_count(live));
    for (uint64_t at = 0; at != ROW_SLICES_END;)
        at = hash_visit_slice(live, at, HASH_INDEX_END, assert_is_in, other);
    if (f->kind != ROW_SORTED_SET)
        return;
    buffer_clear(&f->words);
    buffer_append(&f->words, sandbox_run(f->sandbox, "zrange " LIVE " 0 -1 withscores"));
    assert_true(
        bytes_equal(sandbox_run(f->sandbox, "zrange " OTHER " 0 -1 withscores"), buffer_bytes(&f->words)));
}

static void a_replay_over_a_copy_of_later_moments_gives_the_live_key(void **state)
{
    static const int NAMES[] = {4, 100, 700, 2000};
    struct fixture *f = *state;
    unsigned slices[ROW_KIND_COUNT] = {0};
    f->kind = ROW_HASH;
    for (int round = 0; round < ROUNDS; round++) {
        f->names = NAMES[below(f, COUNT_OF(NAMES))];
        f->has_texts = below(f, 2);
        replace_key(f);
        sandbox_start_log(f->sandbox);
        change_some(f, 20);
        struct sandbox_copy copy = sandbox_start_copy(f->sandbox);
        for (size_t bytes = 1 + (size_t)below(f, 2 * KIB); sandbox_copy_slice(&copy, bytes);) {
            slices[f->kind]++;
            change_some(f, 3);
            sandbox_replay_some(f->sandbox);
        }
        change_some(f, 20);
        sandbox_replay_log(f->sandbox);
        assert_other_is_as_live(f);
        sandbox_free_garbage(f->sandbox);
    }
    assert_true(slices[ROW_HASH] > 100 && slices[ROW_SET] > 100 && slices[ROW_SORTED_SET] > 100);
}

static void each_kind_is_freed_in_slices(void **state)
{
    struct fixture *f = *state;
    f->names = INT32_MAX;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        f->kind = KINDS[i];
        while (hash_count(row_of(f, LIVE)) < 50000)
            put_some(f, LIVE);
        size_t bytes = types_memory_bytes(row_of(f, LIVE));
        assert_in_range(sandbox_free_in_slices(f->sandbox, (struct change){.type = CHANGE_DELETE}), 1,
                        bytes / 3);
    }
}

int main(void)
{
    arena_strand_all_blocks();
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_replay_over_a_copy_of_later_moments_gives_the_live_key),
        FIXTURE_TEST(each_kind_is_freed_in_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
