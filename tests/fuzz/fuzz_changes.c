/* Changes to a row of any kind, of any bytes and in any order, as a file may hold them. Those that pass for
 * valid leave a row that can be read, copied, compacted, moved and freed.
 *
 * An input is a byte with the kind, and then changes. In the terms of types/stream_encoding.h, each is:
 *
 *   | type, 1 byte, plus 128 if it is large | number | text of the part's name | text of the value | */
#include "keyspace_fixture.h"
#include "types/stream_encoding.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { IS_LARGE = 0x80 };

/* The commands that show all that a row of each kind holds, with what follows the key. */
static const struct reading {
    enum row_kind kind;
    const char *command, *rest;
} READINGS[] = {
    {ROW_STRING, "get", ""},
    {ROW_HASH, "hgetall", ""},
    {ROW_LIST, "lrange", "0 -1"},
    {ROW_LIST, "lpos", "a rank -1 count 0"},
    {ROW_SET, "smembers", ""},
    {ROW_SORTED_SET, "zrange", "0 -1 withscores"},
    {ROW_SORTED_SET, "zrevrangebyscore", "+inf (0"},
    {ROW_SORTED_SET, "zmscore", "a b"},
    {ROW_HASH, "hmget", "a b"},
    {ROW_SET, "smismember", "a 0"},
    {ROW_STREAM, "xrange", "- +"},
    {ROW_STREAM, "xrevrange", "+ -"},
    {ROW_STREAM, "xinfo groups", ""},
};

/* Their replies may differ for a copy, whose trees have other nodes. */
static const struct reading LOOKS_INSIDE[] = {
    {ROW_STREAM, "xinfo stream", "full count 0"},
};

static bool take_change(struct bytes *input, uint8_t kind, struct change *change)
{
    struct bytes type;
    *change = (struct change){.kind = kind};
    if (!stream_take_bytes(input, 1, &type) || !stream_take_number(input, &change->number) ||
        !stream_take_text(input, &change->part) || !stream_take_text(input, &change->value))
        return false;
    change->type = (enum change_type)(type.data[0] & ~IS_LARGE);
    change->is_large = change->type == CHANGE_PUT && (type.data[0] & IS_LARGE);
    return true;
}

/* Deadlines are left out, since they are the same for every kind. */
static bool is_acceptable(const struct change *change)
{
    return (change->type == CHANGE_PUT || change_is_of_a_part(change)) && types_accept(change);
}

/* It doesn't depend on the order of the replies' bytes, since that of a hash's fields may change. */
static uint64_t digest(struct sandbox *sandbox, const struct reading *readings, size_t count, const char *key)
{
    uint64_t sum = 0;
    for (const struct reading *reading = readings; reading < readings + count; reading++) {
        if (reading->kind != sandbox_seek(sandbox, key).row->kind)
            continue;
        struct bytes reply = sandbox_run(sandbox, "%s %s %s", reading->command, key, reading->rest);
        for (size_t i = 0; i < reply.length; i++)
            sum += random_next(&(struct random){reply.data[i]});
    }
    return sum;
}

static uint64_t read_all(struct sandbox *sandbox, const char *key)
{
    digest(sandbox, LOOKS_INSIDE, COUNT_OF(LOOKS_INSIDE), key);
    return digest(sandbox, READINGS, COUNT_OF(READINGS), key);
}

static void compact(struct row *row)
{
    for (uint64_t position = 0; row->is_large && position != ROW_SLICES_END;) {
        void *body = row_body(row);
        position = ROW_TYPES[row->kind]->compact_slice(&body, position);
        row_set_body(row, body);
    }
}

static void check_row(struct sandbox *sandbox, size_t slice_bytes)
{
    uint64_t contents = read_all(sandbox, LIVE);
    sandbox_copy_whole(sandbox, slice_bytes);
    require(read_all(sandbox, OTHER) == contents);
    compact(sandbox_seek(sandbox, LIVE).row);
    sandbox_move(sandbox, LIVE, OTHER);
    require(read_all(sandbox, OTHER) == contents);
    sandbox_apply(sandbox, OTHER, (struct change){.type = CHANGE_DELETE});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sandbox *sandbox;
    if (!sandbox)
        sandbox = sandbox_create();
    if (size == 0)
        return 0;
    uint64_t used_bytes = store_used_bytes(&sandbox->store);
    struct bytes input = bytes_of(data + 1, size - 1);
    for (struct change change; take_change(&input, data[0] % ROW_KIND_COUNT, &change);)
        if (is_acceptable(&change))
            sandbox_apply(sandbox, LIVE, change);
    if (sandbox_seek(sandbox, LIVE).row)
        check_row(sandbox, 1 + size % 64);
    sandbox_free_garbage(sandbox);
    require(store_used_bytes(&sandbox->store) == used_bytes);
    return 0;
}
