#include <stdlib.h>

#include "base/random.h"
#include "types/field_pack.h"
#include "unit_test.h"

enum { NAMES = 300, ABSENT = -1 };

static const uint8_t filler[FIELD_PACK_BYTES_MAX];

static struct bytes repack(struct bytes old, const struct field_draft *draft)
{
    uint8_t *pack = malloc(field_draft_size(draft));
    field_draft_write(draft, pack);
    free((void *)old.data);
    return bytes_of(pack, field_draft_size(draft));
}

static void assert_holds(struct bytes pack, const int *value_lengths)
{
    size_t count = 0;
    for (int name = 0; name < NAMES; name++) {
        struct bytes value;
        bool found = field_pack_find(pack, bytes_of(&name, sizeof name), &value);
        assert_int_equal(found ? (int)value.length : ABSENT, value_lengths[name]);
        count += found;
    }
    assert_int_equal(field_pack_count(pack), count);
    assert_int_equal(field_pack_is_valid(pack), count > 0);
}

static void random_edits_agree_with_an_array(void **state)
{
    (void)state;
    struct random random = {1};
    int value_lengths[NAMES];
    memset(value_lengths, ABSENT, sizeof value_lengths);
    struct bytes pack = {0};
    size_t refusals = 0;
    for (int round = 0; round < 2000; round++) {
        struct field_draft draft;
        field_draft_init(&draft, pack);
        int names[4];
        for (int *name = names; name < names + COUNT_OF(names); name++) {
            *name = (int)random_below(&random, NAMES);
            size_t length = random_below(&random, random_below(&random, 8) ? 20 : 600);
            struct field field = {bytes_of(name, sizeof *name), bytes_of(filler, length)};
            if (random_below(&random, 5) == 0) {
                field_draft_delete(&draft, field.name);
                value_lengths[*name] = ABSENT;
            } else if (field_draft_set(&draft, field)) {
                value_lengths[*name] = (int)length;
            } else {
                refusals++;
            }
        }
        pack = repack(pack, &draft);
        assert_true(pack.length <= FIELD_PACK_BYTES_MAX);
        assert_holds(pack, value_lengths);
    }
    assert_true(refusals > 0);
    free((void *)pack.data);
}

static void single_edits_give_what_a_draft_gives(void **state)
{
    (void)state;
    struct random random = {2};
    struct field_draft draft;
    field_draft_init(&draft, bytes_of(NULL, 0));
    struct bytes pack = repack(bytes_of(NULL, 0), &draft);
    size_t refusals = 0;
    for (int round = 0; round < 5000; round++) {
        int name = (int)random_below(&random, 60);
        struct field field = {bytes_of(&name, sizeof name), bytes_of(filler, random_below(&random, 400))};
        bool deletes = random_below(&random, 4) == 0;
        uint8_t edited[FIELD_PACK_BYTES_MAX];
        size_t size =
            deletes ? field_pack_without(pack, field.name, edited) : field_pack_with(pack, field, edited);

        field_draft_init(&draft, pack);
        if (deletes)
            field_draft_delete(&draft, field.name);
        bool fits = deletes ? draft.count > 0 : field_draft_set(&draft, field);
        pack = repack(pack, &draft);
        assert_int_equal(size, fits ? pack.length : 0);
        assert_true(!fits || bytes_equal(pack, bytes_of(edited, size)));
        refusals += !fits;
    }
    assert_true(refusals > 0);
    free((void *)pack.data);
}

static struct bytes sample_pack(void)
{
    struct field_draft draft;
    field_draft_init(&draft, bytes_of(NULL, 0));
    assert_true(field_draft_set(&draft, (struct field){bytes_of_string("z"), bytes_of_string("1")}));
    assert_true(field_draft_set(&draft, (struct field){bytes_of_string(""), bytes_of_string("")}));
    assert_true(field_draft_set(&draft, (struct field){bytes_of_string("z"), bytes_of_string("22")}));
    return repack(bytes_of(NULL, 0), &draft);
}

static void fields_keep_their_order_and_cost_five_bytes_each(void **state)
{
    (void)state;
    struct bytes pack = sample_pack();
    assert_int_equal(pack.length, 3 + 2 * 5 + strlen("z22"));
    assert_memory_equal(field_pack_fields(pack).data, "\1\2z22\0\0", 7);
    free((void *)pack.data);
}

static void a_cut_or_misindexed_pack_is_invalid(void **state)
{
    (void)state;
    struct bytes pack = sample_pack();
    for (size_t length = 0; length < pack.length; length++)
        assert_false(field_pack_is_valid(bytes_of(pack.data, length)));
    for (uint8_t *byte = (uint8_t *)pack.data; byte < field_pack_fields(pack).data; byte++) {
        *byte ^= 1;
        assert_false(field_pack_is_valid(pack));
        *byte ^= 1;
    }
    free((void *)pack.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_edits_agree_with_an_array),
        cmocka_unit_test(single_edits_give_what_a_draft_gives),
        cmocka_unit_test(fields_keep_their_order_and_cost_five_bytes_each),
        cmocka_unit_test(a_cut_or_misindexed_pack_is_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
