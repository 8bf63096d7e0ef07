#include "bench/rows.h"

#include "base/characters.h"
#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>
#include <unistd.h>

static void name_the_run(struct rows *rows, const struct load_options *options)
{
    static const char alphabet[] = LETTERS_AND_DIGITS;
    enum { LETTERS = 52, SYMBOLS = sizeof alphabet - 1 };
    struct random random = {clock_read_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 32};

    if (options->fixed_name)
        snprintf(rows->prefix, sizeof rows->prefix, "bench%03u", options->table_number % 1000);
    else
        snprintf(rows->prefix, sizeof rows->prefix, "bench%c%c%c", alphabet[random_below(&random, LETTERS)],
                 alphabet[random_below(&random, SYMBOLS)], alphabet[random_below(&random, SYMBOLS)]);
}

void rows_init(struct rows *rows, const struct load_options *options)
{
    name_the_run(rows, options);
    rows->value_bytes = options->value_bytes;

    /* The same in every run, so that one run can check what another wrote. */
    struct random random = {0};
    size_t filler_bytes = rows->value_bytes + ROW_FILLER_STARTS;
    rows->filler = memory_need(filler_bytes);
    for (size_t i = 0; i < filler_bytes; i++)
        rows->filler[i] = (uint8_t)random_next(&random);
}

void rows_free(struct rows *rows)
{
    free(rows->filler);
}
