#include "runtime/signal.h"

const char *signal_name(unsigned kind)
{
#define SIGNAL_NAME(kind) #kind,
    static const char *const names[] = {SIGNALS(SIGNAL_NAME)};
    _Static_assert(COUNT_OF(names) <= UINT8_MAX + 1, "a kind fits the first byte of a signal");
    return kind < COUNT_OF(names) ? names[kind] : "?";
}
