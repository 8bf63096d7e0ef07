#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "base/units.h"
#include "unit_test.h"

static void sizes_are_read_in_powers_of_1024(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t value;
    } cases[] = {{"0", 0},
                 {"010", 10},
                 {"0x10", 16},
                 {"3k", 3 * KIB},
                 {"256M", 256 * MIB},
                 {"8 GiB", 8 * GIB},
                 {"2tb", 2048 * GIB},
                 {"18446744073709551615", UINT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value = 1;
        assert_true(units_parse(cases[i].text, &value));
        assert_int_equal(value, cases[i].value);
        assert_true(units_parse(units_format(value).text, &value));
        assert_int_equal(value, cases[i].value);
    }
}

static void malformed_and_overflowing_sizes_are_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "", "G", "-1", "1.5G", "1,000", "1X", "1GG", "1 ", "0x", "16777216T", "18446744073709551616"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        uint64_t value = 0;
        assert_false(units_parse(texts[i], &value));
    }
}

static void sizes_are_written_in_the_largest_unit_that_fits(void **state)
{
    (void)state;
    assert_string_equal(units_format(1536 * MIB).text, "1536M");
    assert_string_equal(units_format(1025).text, "1025");
    assert_string_equal(units_describe_bytes(1536 * MIB).text, "1.5 GiB");
    assert_string_equal(units_describe_bytes(1023).text, "1023 B");
}

static void controls_and_broken_utf8_are_escaped(void **state)
{
    (void)state;
    char *text = text_printable("\xC3\xA5\x1B[m\n\xC2\x9B\xED\xA0\x80\xF0\x9F\x8E\xBC\xE2\x82");
    assert_string_equal(text, "\xC3\xA5\\x1b[m\\x0a\\xc2\\x9b\\xed\\xa0\\x80\xF0\x9F\x8E\xBC\\xe2\\x82");
    free(text);
}

static void characters_that_turn_text_around_and_zero_bytes_are_escaped(void **state)
{
    (void)state;
    static const uint8_t text[] = {0xE2, 0x80, 0xAE, 0, 0xE2, 0x80, 0xA6, 0x7F, 0xC3, 0xA5};
    char escaped[TEXT_ESCAPED_SIZE(sizeof text)];
    text_escape(escaped, bytes_of(text, sizeof text - 1));
    assert_string_equal(escaped, "\\xe2\\x80\\xae\\x00\xE2\x80\xA6\\x7f\\xc3");
}

static const char *suggest(const char *misspelt)
{
    static const char *const known[] = {"ldm", "cpuset", "cpubind", "SchedulerResponsiveness"};
    struct suggestion suggestion = {.misspelt = misspelt};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        text_consider(&suggestion, known[i]);
    return suggestion.best;
}

static void only_a_close_word_is_suggested(void **state)
{
    (void)state;
    assert_string_equal(suggest("LMD"), "ldm");
    assert_string_equal(suggest("cpu_bind"), "cpubind");
    assert_string_equal(suggest("responsiveness"), "SchedulerResponsiveness");
    assert_null(suggest("banana"));
    assert_null(suggest(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_read_in_powers_of_1024),
        cmocka_unit_test(malformed_and_overflowing_sizes_are_refused),
        cmocka_unit_test(sizes_are_written_in_the_largest_unit_that_fits),
        cmocka_unit_test(controls_and_broken_utf8_are_escaped),
        cmocka_unit_test(characters_that_turn_text_around_and_zero_bytes_are_escaped),
        cmocka_unit_test(only_a_close_word_is_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
