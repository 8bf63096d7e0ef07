#include "node/crash_trace.h"

#include <execinfo.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "signals/request.h"

enum { FRAMES_MAX = 64, VALUE_COLUMN = 10, THREAD_NAME_BYTES = 16 };
enum { FROM_COLUMN = 16, TO_COLUMN = 26, COUNT_COLUMN = 36, SIGNAL_COLUMN = 45 };

/* The linker puts these around the program's code. */
extern const char __executable_start[], etext[];

static void write_field(struct crash_writer *out, const char *name, const char *value)
{
    crash_writer_text(out, name);
    crash_writer_tab(out, VALUE_COLUMN);
    crash_writer_text(out, value);
}

void crash_trace_write_reason(struct crash_writer *out, const struct crash *crash)
{
    if (*fail_fast_reason()) {
        crash_writer_text(out, fail_fast_reason());
        return;
    }
    crash_writer_text(out, "signal SIG");
    crash_writer_text(out, sigabbrev_np(crash->signal->si_signo));
    if (crash->signal->si_signo == SIGQUIT && crash->signal->si_code == SI_KERNEL) {
        crash_writer_text(out, ", sent by the terminal");
    } else if (crash->signal->si_code > 0) {
        crash_writer_text(out, " at address ");
        crash_writer_hex(out, (uintptr_t)crash->signal->si_addr);
    } else {
        crash_writer_text(out, ", sent by process ");
        crash_writer_decimal(out, (uint64_t)crash->signal->si_pid);
    }
}

static void write_backtrace(struct crash_writer *out, const struct crash *crash)
{
    void *frames[FRAMES_MAX];
    crash_writer_text(out, "\n\nbacktrace:\n");
    crash_writer_flush(out);
    int count = backtrace(frames, FRAMES_MAX);
    backtrace_symbols_fd(frames, count, out->fd);

    crash_writer_text(out, "\nFor function names and lines, run:\naddr2line -fips -e '");
    crash_writer_text(out, crash->program);
    crash_writer_text(out, "'");
    for (int i = 0; i < count; i++) {
        /* A return address is just past its call. */
        uintptr_t address = (uintptr_t)frames[i] - 1;
        if (address >= (uintptr_t)__executable_start && address < (uintptr_t)etext) {
            crash_writer_text(out, " ");
            crash_writer_hex(out, address - (uintptr_t)__executable_start);
        }
    }
    crash_writer_text(out, "\n");
}

void crash_trace_write_head(struct crash_writer *out, const struct crash *crash)
{
    char thread_name[THREAD_NAME_BYTES] = "";
    prctl(PR_GET_NAME, thread_name);

    crash_writer_text(out, "baton " BATON_VERSION " crash trace\n");
    write_field(out, "\nreason:", "");
    crash_trace_write_reason(out, crash);
    write_field(out, "\nthread:", thread_name);
    write_field(out, "\nlayout:", crash->layout);
    write_backtrace(out, crash);
}

static const char *operation_name(struct trace_detail detail)
{
    struct request request = {0};
    memcpy((uint8_t *)&request + sizeof request.kind, &detail, sizeof detail);
    const struct command *command = request.dialect == DIALECT_NATIVE ? OPERATIONS : COMMANDS;
    for (unsigned place = 0; place < request.opcode && command->name[0]; place++)
        command++;
    return command->name[0] ? command->name : "?";
}

static void write_block(struct crash_writer *out, size_t column, unsigned type, unsigned index)
{
    crash_writer_tab(out, column);
    crash_writer_text(out, type < BLOCK_TYPE_COUNT ? block_type_name(type) : "?");
    crash_writer_text(out, "/");
    crash_writer_decimal(out, index);
}

static void write_entry(struct crash_writer *out, const struct crash *crash, struct trace_entry entry)
{
    crash_writer_text(out, "  ");
    crash_writer_decimal(out, (crash->at_ns - MIN(entry.at_ns, crash->at_ns)) / NS_PER_US);
    write_block(out, FROM_COLUMN, entry.from_type, entry.from_index);
    write_block(out, TO_COLUMN, entry.to_type, entry.to_index);
    crash_writer_tab(out, COUNT_COLUMN);
    if (entry.count == TRACE_WAITS)
        crash_writer_text(out, "waits");
    else if (entry.count)
        crash_writer_decimal(out, entry.count);
    else
        crash_writer_text(out, "running");
    crash_writer_tab(out, SIGNAL_COLUMN);
    crash_writer_text(out, signal_name(entry.kind));
    if (entry.kind == SIGNAL_KEY_REQUEST) {
        crash_writer_text(out, " ");
        crash_writer_text(out, operation_name(entry.detail));
    }
    crash_writer_text(out, "\n");
}

static bool runs(const struct worker *worker, enum block_type type)
{
    for (size_t i = 0; i < worker->block_count; i++)
        if (worker->blocks[i]->class->type == type)
            return true;
    return thread_plan_runs(worker->plan, type);
}

/* The ring's thread was stopped by a signal, which ThreadSanitizer doesn't take for synchronisation. */
__attribute__((no_sanitize_thread)) void
crash_trace_write_thread(struct crash_writer *out, const struct crash *crash, const struct worker *worker)
{
    crash_writer_text(out, "\nthread ");
    crash_writer_text(out, worker->plan->name);
    crash_writer_text(out,
                      counter_get(&worker->counters.asleep_since_ns) ? " (asleep) runs" : " (awake) runs");
    for (enum block_type type = 0; type < BLOCK_TYPE_COUNT; type++) {
        if (runs(worker, type)) {
            crash_writer_text(out, " ");
            crash_writer_text(out, block_type_name(type));
        }
    }
    crash_writer_text(out, "\n  us ago        from      to        signals  kind\n");

    uint64_t recorded = worker->trace.recorded;
    for (uint64_t age = 1; age <= MIN(recorded, TRACE_ENTRIES); age++)
        write_entry(out, crash, worker->trace.entries[(recorded - age) % TRACE_ENTRIES]);
}
