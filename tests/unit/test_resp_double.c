#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "protocol/resp_double.h"
#include "unit_test.h"

static const char *text_of(double number)
{
    static char text[RESP_DOUBLE_BYTES_MAX + 1];
    text[resp_double_text((uint8_t *)text, number).length] = '\0';
    return text;
}

/* As Redis 7.2 gives them. */
static void the_notation_is_that_of_redis(void **state)
{
    (void)state;
    static const char *const TEXTS[] = {"0",
                                        "-0",
                                        "inf",
                                        "-inf",
                                        "0.1",
                                        "-2.5",
                                        "0.30000000000000004",
                                        "0.000001",
                                        "1e-7",
                                        "0.00123456789",
                                        "1.23456789e-4",
                                        "1234.56789012",
                                        "1.23456789012e+4",
                                        "1700000000.123456",
                                        "1.7000000001234567e+9",
                                        "4611686018427387904",
                                        "9223372036854776000",
                                        "1e+19",
                                        "12345678901230000000",
                                        "1e+100",
                                        "5e-324",
                                        "1.7976931348623157e+308"};
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++)
        assert_string_equal(text_of(strtod(TEXTS[i], NULL)), TEXTS[i]);
}

static int significant_digits(const char *text)
{
    int count = 0, zeros = 0;
    for (; *text && *text != 'e'; text++) {
        if (*text >= '1' && *text <= '9') {
            count += zeros + 1;
            zeros = 0;
        }
        zeros += *text == '0' && count > 0;
    }
    return count;
}

static void a_number_reads_back_and_one_digit_fewer_would_not(void **state)
{
    (void)state;
    struct random random = {1};
    for (int i = 0; i < 100000; i++) {
        uint64_t digits = random_next(&random) >> random_below(&random, 64) | 1;
        int exponent = (int)random_below(&random, 200) - 140;
        double number =
                   i % 2 ? ldexp((double)digits, exponent) : (double)digits / pow(10, abs(exponent) % 25),
               read;
        const char *text = text_of(number);
        assert_true(resp_double_parse(bytes_of_string(text), &read) && read == number);
        assert_true(strtod(text, NULL) == number);
        if (significant_digits(text) == 1 || (number >= 0x1p53 && number <= 0x1p62))
            continue;
        char shorter[RESP_DOUBLE_BYTES_MAX];
        snprintf(shorter, sizeof shorter, "%.*e", significant_digits(text) - 2, number);
        assert_true(strtod(shorter, NULL) != number);
    }
}

static void only_the_end_of_a_range_may_be_written_loosely(void **state)
{
    (void)state;
    static const char *const LOOSE[] = {"", " 1", "1e999", "1e-999"};
    static const char *const WRONG[] = {"-", ".", "-.", "1.2.3", "nan", "1 ", "1x"};
    double number;
    for (size_t i = 0; i < COUNT_OF(LOOSE); i++)
        assert_true(resp_double_parse_loosely(bytes_of_string(LOOSE[i]), &number) &&
                    !resp_double_parse(bytes_of_string(LOOSE[i]), &number));
    for (size_t i = 0; i < COUNT_OF(WRONG); i++)
        assert_false(resp_double_parse_loosely(bytes_of_string(WRONG[i]), &number));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_notation_is_that_of_redis),
        cmocka_unit_test(a_number_reads_back_and_one_digit_fewer_would_not),
        cmocka_unit_test(only_the_end_of_a_range_may_be_written_loosely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
