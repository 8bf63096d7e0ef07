/* Linked in place of the C library's function. The timer that guards scripts runs on the real clock, and a
 * tick within a script ends its thread's turn. That would not follow from the seed, so it never ticks. */
#include <time.h>

int timer_settime(timer_t timerid, int flags, const struct itimerspec *value, struct itimerspec *ovalue)
{
    (void)timerid, (void)flags, (void)value, (void)ovalue;
    return 0;
}
