#include "node/crash_handler.h"

#include <execinfo.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "node/crash_trace.h"

#define STACK_BYTES (128 * KIB)

/* During a reshape, the threads of two layouts are alive. */
enum { THREADS_MAX = 2 * BLOCK_TYPE_COUNT * LAYOUT_THREADS_OF_A_TYPE_MAX, WRITE_SECONDS_MAX = 30 };

static const int FATAL_SIGNALS[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS, SIGTRAP, SIGQUIT};

static struct {
    atomic_bool is_crashing;
    _Atomic(const struct worker *) workers[THREADS_MAX];
    int spare_fd; /* closed to make room for the trace's, should all others be in use */
    char directory[PATH_MAX];
    char program[PATH_MAX];
    char layout[4096];
    alignas(CACHE_LINE_BYTES) char first_stack[STACK_BYTES];
} state;

static _Noreturn void wait_for_the_end(void)
{
    for (;;)
        pause();
}

/* They enter the handler too, and wait there. So their rings stay as they are, and they answer no client. */
static void freeze_other_threads(void)
{
    for (size_t i = 0; i < THREADS_MAX; i++) {
        const struct worker *worker = atomic_load(&state.workers[i]);
        if (worker && atomic_load(&worker->tid) != gettid())
            tgkill(getpid(), atomic_load(&worker->tid), SIGABRT);
    }
}

static bool write_trace(int fd, const struct crash *crash)
{
    struct crash_writer out = {.fd = fd};
    crash_trace_write_head(&out, crash);
    for (size_t i = 0; i < THREADS_MAX; i++) {
        const struct worker *worker = atomic_load(&state.workers[i]);
        if (worker)
            crash_trace_write_thread(&out, crash, worker);
    }
    crash_writer_flush(&out);
    return !out.has_failed;
}

static bool save_trace(const char *directory, const char *name, const struct crash *crash)
{
    int fd = chdir(directory) == 0 ? open(name, O_WRONLY | O_CREAT | O_EXCL, 0600) : -1;
    if (fd < 0)
        return false;
    bool is_saved = write_trace(fd, crash) && fsync(fd) == 0;
    if (!is_saved)
        unlink(name);
    close(fd);
    return is_saved;
}

static void report(const struct crash *crash)
{
    struct crash_writer name = {.fd = -1};
    crash_writer_text(&name, "baton-trace-");
    crash_writer_decimal(&name, (uint64_t)time(NULL));
    crash_writer_text(&name, "-");
    crash_writer_decimal(&name, (uint64_t)getpid());
    crash_writer_text(&name, ".txt");

    close(state.spare_fd);
    const char *directory = save_trace(state.directory, name.text, crash) ? state.directory : NULL;
    if (!directory && save_trace(".", name.text, crash))
        directory = ".";
    if (!directory) {
        write_trace(STDERR_FILENO, crash);
        return;
    }

    struct crash_writer log = {.fd = STDERR_FILENO};
    crash_writer_text(&log, "batond has crashed: ");
    crash_trace_write_reason(&log, crash);
    crash_writer_text(&log, "; the trace is in ");
    crash_writer_text(&log, directory);
    crash_writer_text(&log, "/");
    crash_writer_text(&log, name.text);
    crash_writer_text(&log, "\n");
    crash_writer_flush(&log);
}

/* Lets the signal end the process, from now on. */
static void allow(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static void on_fatal_signal(int number, siginfo_t *details, void *context)
{
    (void)context;
    if (atomic_exchange(&state.is_crashing, true))
        wait_for_the_end();
    struct crash crash = {details, state.program, state.layout, clock_monotonic_ns()};
    freeze_other_threads();

    /* A hung disk must not keep a broken node alive. A second fault ends it too, as every signal is blocked.
     */
    allow(SIGALRM);
    alarm(WRITE_SECONDS_MAX);
    report(&crash);

    allow(number);
    raise(number);
}

void crash_handler_install(const char *directory)
{
    snprintf(state.directory, sizeof state.directory, "%s", directory);
    if (readlink("/proc/self/exe", state.program, sizeof state.program - 1) < 0)
        snprintf(state.program, sizeof state.program, "batond");
    state.spare_fd = open("/", O_PATH | O_CLOEXEC);

    /* The first call loads the unwinder, which allocates. Later ones don't. */
    void *frame;
    backtrace(&frame, 1);

    sigaltstack(&(stack_t){.ss_sp = state.first_stack, .ss_size = STACK_BYTES}, NULL);
    struct sigaction action = {.sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        sigaction(FATAL_SIGNALS[i], &action, NULL);
}

void crash_handler_note_layout(const char *layout)
{
    snprintf(state.layout, sizeof state.layout, "%s", layout);
}

void crash_handler_enter(struct crash_thread *thread, const struct worker *worker)
{
    thread->stack = (stack_t){.ss_sp = memory_need(STACK_BYTES), .ss_size = STACK_BYTES};
    sigaltstack(&thread->stack, &thread->stack_before);

    for (thread->index = 0;; thread->index++) {
        require(thread->index < THREADS_MAX);
        const struct worker *nobody = NULL;
        if (atomic_compare_exchange_strong(&state.workers[thread->index], &nobody, worker))
            return;
    }
}

void crash_handler_leave(struct crash_thread *thread)
{
    /* Both are seq_cst: a handler that has seen the worker is seen here, and the worker is then never freed.
     */
    atomic_store(&state.workers[thread->index], NULL);
    if (atomic_load(&state.is_crashing))
        wait_for_the_end();

    sigaltstack(&thread->stack_before, NULL);
    free(thread->stack.ss_sp);
}
