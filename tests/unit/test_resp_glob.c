#include <fnmatch.h>

#include "base/buffer.h"
#include "base/random.h"
#include "protocol/resp_glob.h"
#include "unit_test.h"

static bool matches(const char *pattern, const char *text)
{
    return resp_glob_matches(bytes_of_string(pattern), bytes_of_string(text));
}

static void patterns_follow_redis(void **state)
{
    (void)state;
    assert_true(matches("", ""));
    assert_false(matches("", "a"));
    assert_true(matches("*", ""));
    assert_false(matches("?", ""));
    assert_true(matches("h[^e]l[z-a]o", "hallo"));
    assert_false(matches("h[^e]llo", "hello"));
    assert_true(matches("[\\]]\\*", "]*"));
    assert_false(matches("[]a", "a"));
    assert_true(matches("a[bc", "ac"));
    assert_true(matches("a\\", "a\\"));
}

static void any_byte_may_be_in_a_pattern_or_a_text(void **state)
{
    (void)state;
    assert_true(resp_glob_matches(bytes_of("a\0*[\x7f-\xff]", 8), bytes_of("a\0\0\x80", 4)));
    assert_false(resp_glob_matches(bytes_of("a\0b", 3), bytes_of("a\0c", 3)));
}

/* Each pattern is made from its text, so that long ones match too; half of them then meet a changed text. */
static void random_patterns_agree_with_fnmatch(void **state)
{
    (void)state;
    static const char *const stand_ins[] = {"?", "[ab]", "[^c]", "[a-b]", "*", "*?"};
    struct random random = {1};
    size_t matched = 0;
    for (int round = 0; round < 2000; round++) {
        char text[200] = {0};
        size_t length = 1 + random_below(&random, sizeof text - 1);
        struct buffer pattern = {0};
        for (size_t i = 0; i < length; i++) {
            text[i] = (char)('a' + random_below(&random, 2));
            if (random_below(&random, 8) == 0)
                buffer_printf(&pattern, "%s", stand_ins[random_below(&random, COUNT_OF(stand_ins))]);
            else
                buffer_printf(&pattern, "%c", text[i]);
        }
        buffer_append(&pattern, bytes_of("", 1));
        if (round % 2)
            text[random_below(&random, length)] = 'c';

        bool expected = fnmatch((const char *)pattern.data, text, 0) == 0;
        assert_int_equal(matches((const char *)pattern.data, text), expected);
        matched += expected;
        buffer_free(&pattern);
    }
    assert_in_range(matched, 1000, 1500);
}

static void a_pattern_made_to_backtrack_still_ends(void **state)
{
    (void)state;
    static char text[20000];
    static char pattern[10000];
    memset(text, 'a', sizeof text - 1);
    for (size_t i = 0; i < sizeof pattern - 1; i++)
        pattern[i] = i % 2 ? '*' : 'a';
    assert_true(matches(pattern, text));
    pattern[sizeof pattern - 2] = 'b';
    assert_false(matches(pattern, text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_follow_redis),
        cmocka_unit_test(any_byte_may_be_in_a_pattern_or_a_text),
        cmocka_unit_test(random_patterns_agree_with_fnmatch),
        cmocka_unit_test(a_pattern_made_to_backtrack_still_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
