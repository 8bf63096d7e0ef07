#include "runtime/signal.h"

const char *signal_name(unsigned kind)
{
#define SIGNAL_NAME(kind) #kind,
    static const char *const names[] = {SIGNALS(SIGNAL_NAME)};
    return kind < COUNT_OF(names) ? names[kind] : "?";
}
