#include "config/named_layouts.h"

#include <strings.h>

#include "base/bytes.h"
#include "base/text.h"

const struct named_layout NAMED_LAYOUTS[NAMED_LAYOUT_COUNT] = {
    {"single", "recv+tc+ldm+send, all on one thread", "main={count=0},ldm={count=0}", 0},
    {"two-stage", "recv, tc+ldm", "ldm={count=0}", 0},
    {"three-stage", "recv, tc, ldm", "main={count=0},tc,ldm", 0},
    {"four-stage", "recv, tc, ldm, send", "main={count=0},recv={nosend=1},tc={nosend=1},ldm={nosend=1},send",
     0},
    {"wide", "2 recv, 2 tc, 2 ldm", "main={count=0},recv={count=2},tc={count=2},ldm={count=2}", 0},
    {"query", "recv, tc, ldm, 2 query", "main={count=0},tc,ldm,query={count=2}", 0},
    {"unbatched", "single, with MaxBatchSize=1", "main={count=0},ldm={count=0}", 1},
    {"automatic", "what suits the machine's CPUs; the default", NULL, 0},
};

const struct named_layout *named_layouts_find(const char *text)
{
    text = text_skip_blanks(text);
    for (size_t i = 0; i < NAMED_LAYOUT_COUNT; i++) {
        size_t length = strlen(NAMED_LAYOUTS[i].name);
        if (strncasecmp(text, NAMED_LAYOUTS[i].name, length) == 0 && !*text_skip_blanks(text + length))
            return &NAMED_LAYOUTS[i];
    }
    return NULL;
}

char *named_layouts_for_execution_threads(unsigned threads)
{
    static const struct {
        unsigned threads_min, ldm, tc, send, recv;
    } steps[] = {
        {2, 1, 0, 0, 1},   {4, 2, 0, 0, 1},   {7, 4, 0, 0, 1},    {9, 4, 2, 0, 1},
        {10, 4, 2, 1, 1},  {12, 6, 2, 1, 1},  {16, 8, 3, 1, 2},   {20, 10, 4, 2, 2},
        {24, 12, 5, 2, 3}, {32, 16, 7, 4, 3}, {48, 24, 11, 6, 5}, {72, 32, 20, 8, 10},
    };
    size_t step = 0;
    while (step + 1 < COUNT_OF(steps) && steps[step + 1].threads_min <= threads)
        step++;
    return text_format("recv={count=%u},tc={count=%u},ldm={count=%u},send={count=%u},main", steps[step].recv,
                       steps[step].tc, steps[step].ldm, steps[step].send);
}
