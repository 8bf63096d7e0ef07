#include "compare/sandbox.h"

#include "base/memory.h"
#include "base/process.h"
#include "base/require.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READY_TIMEOUT_MS = 120000, LOG_QUOTE_BYTES = 700, EXIT_CANNOT_EXECUTE = 127 };

static bool holds_batond(struct sandbox *sandbox, const char *directory)
{
    struct stat status;
    snprintf(sandbox->batond, sizeof sandbox->batond, "%s/batond", *directory ? directory : ".");
    return access(sandbox->batond, X_OK) == 0 && stat(sandbox->batond, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static bool find_batond(struct sandbox *sandbox)
{
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) && holds_batond(sandbox, dirname(self)))
        return true;
    const char *path = getenv("PATH");
    char *directories = text_format("%s", path ? path : "/usr/local/bin:/usr/bin");
    bool found = false;
    for (char *rest = directories; rest && !found;)
        found = holds_batond(sandbox, strsep(&rest, ":"));
    free(directories);
    return found;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    (void)status, (void)kind, (void)position;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static int wait_for(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

/* In a process group of its own, so that a signal to ours doesn't take it along. */
static _Noreturn void be_janitor(const char *directory, int lifeline)
{
    setpgid(0, 0);
    prctl(PR_SET_NAME, "baton-janitor");
    char nothing;
    while (read(lifeline, &nothing, 1) < 0 && errno == EINTR)
        continue;
    remove_tree(directory);
    _exit(0);
}

static bool start_janitor(struct sandbox *sandbox)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    sandbox->janitor = fork();
    if (sandbox->janitor == 0) {
        close(ends[1]);
        be_janitor(sandbox->directory, ends[0]);
    }
    close(ends[0]);
    sandbox->lifeline = ends[1];
    return sandbox->janitor > 0;
}

static void dismiss_janitor(struct sandbox *sandbox)
{
    close(sandbox->lifeline);
    wait_for(sandbox->janitor);
}

/* With the lock held. Returns the node's wait status. */
static int kill_node(struct sandbox *sandbox)
{
    kill(sandbox->node, SIGKILL);
    int status = wait_for(sandbox->node);
    sandbox->node = 0;
    return status;
}

static void *await_signal(void *context)
{
    struct sandbox *sandbox = context;
    int number;
    sigwait(&sandbox->caught, &number);
    pthread_mutex_lock(&sandbox->lock);
    if (!sandbox->janitor) { /* sandbox_remove() sent the signal */
        pthread_mutex_unlock(&sandbox->lock);
        return NULL;
    }
    if (sandbox->node)
        kill_node(sandbox);
    dismiss_janitor(sandbox);
    if (isatty(STDERR_FILENO))
        fputc('\n', stderr);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &sandbox->caught, NULL);
    raise(number);
    _exit(128 + number);
}

static void block_signals(struct sandbox *sandbox)
{
    sandbox->caught = process_interruptions();
    pthread_sigmask(SIG_BLOCK, &sandbox->caught, &sandbox->original_mask);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, a node's id could be reused before we kill it */
}

bool sandbox_create(struct sandbox *sandbox, const char *parent, struct failure *failure)
{
    *sandbox = (struct sandbox){.lock = PTHREAD_MUTEX_INITIALIZER, .node_output = -1, .node_log = -1};
    if (!find_batond(sandbox))
        return failure_set(failure, "batond is neither beside this program nor on PATH");
    block_signals(sandbox);
    snprintf(sandbox->directory, sizeof sandbox->directory, "%s/baton-compare-XXXXXX", parent);
    if (!mkdtemp(sandbox->directory))
        return failure_set(failure, "can't make a directory in %s: %s; name another with --set DataDir=DIR",
                           parent, strerror(errno));
    snprintf(sandbox->data_dir, sizeof sandbox->data_dir, "%s/data", sandbox->directory);
    if (!start_janitor(sandbox)) {
        failure_set(failure, "can't start a process: %s", strerror(errno));
        rmdir(sandbox->directory);
        return false;
    }
    int error = pthread_create(&sandbox->signal_thread, NULL, await_signal, sandbox);
    if (error)
        dismiss_janitor(sandbox);
    return !error || failure_set(failure, "can't start a thread: %s", strerror(error));
}

void sandbox_remove(struct sandbox *sandbox)
{
    pthread_mutex_lock(&sandbox->lock);
    require(!sandbox->node);
    dismiss_janitor(sandbox);
    sandbox->janitor = 0;
    pthread_mutex_unlock(&sandbox->lock);
    pthread_kill(sandbox->signal_thread, SIGINT);
    pthread_join(sandbox->signal_thread, NULL);
    pthread_sigmask(SIG_SETMASK, &sandbox->original_mask, NULL);
}

/* The caller frees the list, but not its strings. */
static const char **command_line(const struct sandbox *sandbox, const struct node_launch *launch,
                                 const char *data_dir_assignment)
{
    size_t count = 0;
    while (launch->assignments[count])
        count++;
    const char **words = memory_need((2 * count + 6) * sizeof *words);
    const char **next = words;
    *next++ = sandbox->batond;
    if (launch->config_file) {
        *next++ = "--config";
        *next++ = launch->config_file;
    }
    for (size_t i = 0; i <= count; i++) {
        *next++ = "--set";
        *next++ = i < count ? launch->assignments[i] : data_dir_assignment;
    }
    return words;
}

/* Between fork and exec, so async-signal-safe calls only. The node has a process group of its own: Ctrl-C
 * must not stop it under the load, which would report that as a failure. */
static _Noreturn void be_node(const struct sandbox *sandbox, const char **words, const cpu_set_t *cpus,
                              int output, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent) {
        setpgid(0, 0);
        sched_setaffinity(0, sizeof *cpus, cpus);
        sigprocmask(SIG_SETMASK, &sandbox->original_mask, NULL);
        fcntl(sandbox->lifeline, F_SETFD, 0);
        dup2(output, STDOUT_FILENO);
        dup2(sandbox->node_log, STDERR_FILENO);
        execv(words[0], (char *const *)words);
    }
    _exit(EXIT_CANNOT_EXECUTE);
}

static bool spawn_node(struct sandbox *sandbox, const struct node_launch *launch)
{
    int output[2];
    sandbox->node_log = memfd_create("batond.log", MFD_CLOEXEC);
    if (sandbox->node_log < 0 || pipe2(output, O_CLOEXEC) != 0)
        return false;
    char *data_dir_assignment = text_format("DataDir=%s", sandbox->data_dir);
    const char **words = command_line(sandbox, launch, data_dir_assignment);
    pid_t parent = getpid();

    pthread_mutex_lock(&sandbox->lock);
    pid_t child = fork();
    if (child == 0)
        be_node(sandbox, words, launch->cpus, output[1], parent);
    sandbox->node = MAX(child, 0);
    pthread_mutex_unlock(&sandbox->lock);

    close(output[1]);
    sandbox->node_output = output[0];
    free(words);
    free(data_dir_assignment);
    return child > 0;
}

bool sandbox_start_node(struct sandbox *sandbox, const struct node_launch *launch, uint16_t *port,
                        struct failure *failure)
{
    if (!spawn_node(sandbox, launch))
        return failure_set(failure, "can't start %s: %s", sandbox->batond, strerror(errno));

    char line[128] = "";
    size_t length = 0;
    struct pollfd output = {.fd = sandbox->node_output, .events = POLLIN};
    while (!strchr(line, '\n')) {
        if (poll(&output, 1, READY_TIMEOUT_MS) == 0)
            return failure_set(failure, "batond was not ready after %d s", READY_TIMEOUT_MS / 1000);
        ssize_t got = read(output.fd, line + length, sizeof line - 1 - length);
        if (got <= 0)
            break;
        length += (size_t)got;
    }
    static const char READY[] = "batond ready on 127.0.0.1:";
    if (strncmp(line, READY, strlen(READY)) != 0)
        return failure_set(failure, "%s did not print its ready line", sandbox->batond);
    *port = (uint16_t)strtoul(line + strlen(READY), NULL, 10);
    return true;
}

static void describe_end(const struct sandbox *sandbox, int status, struct failure *failure)
{
    /* The cause comes first in a crash report, and a trace follows it. */
    char log[LOG_QUOTE_BYTES + 1] = "";
    ssize_t length = pread(sandbox->node_log, log, LOG_QUOTE_BYTES, 0);
    while (length > 0 && log[length - 1] == '\n')
        log[--length] = '\0';
    for (char *line_end = strchr(log, '\n'); line_end; line_end = strchr(line_end, '\n'))
        *line_end = '|';
    if (WIFSIGNALED(status))
        failure_set(failure, "batond died (%s); its log: %s", strsignal(WTERMSIG(status)), log);
    else
        failure_set(failure, "batond ended with status %d; its log: %s", WEXITSTATUS(status), log);
}

bool sandbox_stop_node(struct sandbox *sandbox, struct failure *failure)
{
    pthread_mutex_lock(&sandbox->lock);
    bool was_running = true;
    if (sandbox->node) {
        int status = kill_node(sandbox);
        was_running = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
        if (!was_running)
            describe_end(sandbox, status, failure);
    }
    remove_tree(sandbox->data_dir);
    pthread_mutex_unlock(&sandbox->lock);
    close(sandbox->node_output);
    close(sandbox->node_log);
    sandbox->node_output = sandbox->node_log = -1;
    return was_running;
}
