#include "store/key_hash.h"
#include "unit_test.h"

static const struct key_hasher HASHER = {"any secret will do here, so long as it is not all zeros"};

static uint64_t partition_bits(uint64_t hash)
{
    return hash & KEY_HASH_PARTITION_MASK;
}

static void a_tag_picks_the_partition_wherever_it_stands_in_a_key_of_any_length(void **state)
{
    (void)state;
    uint64_t of_tag = partition_bits(key_hash(&HASHER, bytes_of_string("t")));
    for (size_t length = 3; length <= 40; length++) {
        for (size_t at = 0; at + 3 <= length; at++) {
            uint8_t key[40];
            memset(key, at % 2 ? 'z' : 0xfb, sizeof key);
            bytes_copy(key + at, bytes_of_string("{t}"));
            assert_int_equal(partition_bits(key_hash_tagged(&HASHER, bytes_of(key, length))), of_tag);
        }
    }
}

static void a_key_without_text_in_its_first_braces_has_no_tag(void **state)
{
    (void)state;
    const char *keys[] = {"", "plain key", "{open and long", "}{ reversed", "{}{later tag}"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_int_equal(key_hash_tagged(&HASHER, bytes_of_string(keys[i])),
                         key_hash(&HASHER, bytes_of_string(keys[i])));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tag_picks_the_partition_wherever_it_stands_in_a_key_of_any_length),
        cmocka_unit_test(a_key_without_text_in_its_first_braces_has_no_tag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
