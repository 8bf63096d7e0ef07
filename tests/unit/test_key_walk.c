#include "commands/command.h"
#include "protocol/resp_reply.h"
#include "unit_test.h"

/* Each letter of `arguments` is one argument after the name. The keys are given the same way. */
static void expect_keys(struct key_spec spec, const char *arguments, const char *expected)
{
    struct command command = {.keys = spec};
    struct buffer encoded = {0};
    for (const char *letter = arguments; *letter; letter++)
        reply_bulk(&encoded, bytes_of(letter, 1));
    uint32_t count = (uint32_t)strlen(arguments) + 1;

    char keys[16] = "";
    size_t key_count = 0;
    struct key_walk walk = key_walk_start(&command, buffer_bytes(&encoded), count);
    for (struct bytes key, values; key_walk_next(&walk, &key, &values);)
        keys[key_count++] = (char)key.data[0];
    assert_string_equal(keys, expected);
    assert_true(command_key_count_max(&command, count) >= key_count);
    buffer_free(&encoded);
}

static void a_range_gives_each_step_up_to_its_last(void **state)
{
    (void)state;
    expect_keys((struct key_spec){.first = 1, .last = 1, .step = 1}, "abc", "a");
    expect_keys((struct key_spec){.first = 1, .last = -1, .step = 2}, "a1b2", "ab");
    expect_keys((struct key_spec){.first = 2, .last = -2, .step = 1}, "xabt", "ab");
    expect_keys((struct key_spec){0}, "abc", "");
}

static void a_count_gives_the_keys_after_it_unless_it_is_wrong(void **state)
{
    (void)state;
    expect_keys((struct key_spec){.count_at = 2}, "s2abv", "ab");
    expect_keys((struct key_spec){.first = 1, .last = 1, .step = 1, .count_at = 2}, "d2abw", "dab");
    expect_keys((struct key_spec){.count_at = 2}, "s9ab", "");
    expect_keys((struct key_spec){.count_at = 2}, "sxab", "");
}

static void a_keyword_gives_the_first_half_of_what_follows_it(void **state)
{
    (void)state;
    expect_keys((struct key_spec){.keyword = "s"}, "c1Sab01", "ab");
    expect_keys((struct key_spec){.keyword = "s"}, "c1ab", "");
    expect_keys((struct key_spec){.keyword = "s", .before_two_names = "g"}, "gsssab01", "ab");
    expect_keys((struct key_spec){.keyword = "s", .before_two_names = "g"}, "gs", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_gives_each_step_up_to_its_last),
        cmocka_unit_test(a_count_gives_the_keys_after_it_unless_it_is_wrong),
        cmocka_unit_test(a_keyword_gives_the_first_half_of_what_follows_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
