#include "copy/halt.h"

#include "base/clock.h"
#include "base/process.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Programs such as timeout(1) signal both a process and its group, which is meant as one interruption. */
#define ECHO_NS (200 * NS_PER_MS)

bool halt_set(struct halt *halt, enum exit_status status, const char *format, ...)
{
    if (halt->status != EXIT_OK)
        return false;
    halt->status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(halt->failure.message, sizeof halt->failure.message, format, arguments);
    va_end(arguments);
    return false;
}

struct interrupts interrupts_catch(void)
{
    signal(SIGPIPE, SIG_IGN);
    return (struct interrupts){.descriptor = process_catch_interruptions()};
}

bool interrupts_are_urgent(struct interrupts *interrupts)
{
    for (struct signalfd_siginfo signal; read(interrupts->descriptor, &signal, sizeof signal) > 0;) {
        uint64_t now_ns = clock_monotonic_ns();
        if (interrupts->count == 0 || now_ns - interrupts->last_ns > ECHO_NS) {
            interrupts->count++;
            interrupts->last_ns = now_ns;
        }
    }
    return interrupts->count > interrupts->tolerated;
}
