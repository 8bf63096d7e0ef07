#include "attempts.h"

#include <inttypes.h>

#include "base/require.h"

static struct attempt attempts[1 << ATTEMPT_BITS];
static unsigned last;

unsigned attempts_begin(void)
{
    require(++last < COUNT_OF(attempts));
    attempts[last].moment = world_moment();
    return last;
}

const struct attempt *attempts_get(unsigned number)
{
    return &attempts[number];
}

static void check(unsigned number)
{
    if (attempts[number].is_refused && attempts[number].seen_moment)
        world_fail("write %u was refused, but has run", number);
}

void attempts_refuse(unsigned number)
{
    attempts[number].is_refused = true;
    check(number);
}

void attempts_see(int64_t number)
{
    if (number <= 0 || number > last)
        world_fail("a reply shows write %" PRId64 ", which nobody has tried", number);
    if (!attempts[number].seen_moment)
        attempts[number].seen_moment = world_moment();
    check((unsigned)number);
}
