/* Ends a script at once, wherever it is.
 *
 * Lua's hooks run only between instructions, but one instruction can take for ever: a pattern that
 * backtracks, a sort, a comparison of huge strings. And a Lua error can be caught. So a script is ended by a
 * jump out of Lua, after which its whole Lua state is thrown away (see heap.h). For time, the jump comes from
 * the signal handler of a timer, which ticks for as long as the thread runs scripts.
 *
 * So guarded code may be left at any instruction. It may compute, and use Lua, the script's heap and
 * functions of the C library that take no lock. Anything else, such as malloc() or a command, stands between
 * guard_hold() and guard_release(), and calls no function of Lua there.
 *
 * The script's thread, but for guard_kill(). */
#pragma once

#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/hints.h"

enum script_stop {
    STOP_NONE,
    STOP_FOR_TIME,
    STOP_FOR_MEMORY,
    STOP_FOR_SYSTEM_MEMORY,
    STOP_BY_KILL,
    STOP_FOR_LACK_OF_A_TIMER
};

/* Only a script that has lasted for a whole tick is busy, and shows to SCRIPT KILL. */
enum script_phase { PHASE_NOT_BUSY, PHASE_BUSY, PHASE_BUSY_AFTER_WRITE, PHASE_KILLED };

/* All zeros at first. */
struct guard {
    sigjmp_buf exit;
    uint32_t ticks_max;
    /* The thread shares these with its signal handler. */
    volatile uint32_t ticks;
    volatile enum script_stop stop;
    volatile bool is_held, has_written;
    _Atomic enum script_phase phase;
    LIST_ENTRY(guard) in_node;
};

/* Returns STOP_NONE if `work` has returned. */
enum script_stop guard_run(struct guard *guard, uint32_t limit_ms, void (*work)(void *context),
                           void *context);

/* Leaves `work`. It may be held. */
_Noreturn void guard_stop(struct guard *guard, enum script_stop stop);

static inline void guard_hold(struct guard *guard)
{
    guard->is_held = true;
    atomic_signal_fence(memory_order_seq_cst);
}

/* It doesn't return if a stop has come meanwhile. */
static inline void guard_release(struct guard *guard)
{
    atomic_signal_fence(memory_order_seq_cst);
    guard->is_held = false;
    if (unlikely(guard->stop))
        guard_stop(guard, guard->stop);
}

/* Before a write, after which the script can't be killed. False if it has been. */
bool guard_allow_write(struct guard *guard);

/* Whether a tick fell into the last run. Of many short runs in a row, one has a tick every 10 ms. */
static inline bool guard_has_ticked(const struct guard *guard)
{
    return guard->ticks > 0;
}

/* Kills the script if it is in PHASE_BUSY, and returns the phase that it was in. Any thread. */
enum script_phase guard_kill(struct guard *guard);
