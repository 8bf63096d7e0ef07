#include "common/destination.h"

#include "base/process.h"
#include "base/text.h"
#include "common/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINKS_MAX = 40 };

/* A signal handler has no arguments of ours. */
static _Atomic(const char *) draft_to_remove;

static void on_interruption(int number)
{
    (void)number;
    static const char MESSAGE[] = "baton: interrupted; the file is as it was\n";
    unlink(draft_to_remove);
    (void)!write(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
    _exit(EXIT_FAILED);
}

/* Signals are let in only while there is a draft to remove. */
static void mask_interruptions(int how)
{
    sigset_t signals = process_interruptions();
    sigaddset(&signals, SIGQUIT);
    sigaddset(&signals, SIGPIPE);
    for (int number = 1; how == SIG_UNBLOCK && number < NSIG; number++)
        if (sigismember(&signals, number))
            sigaction(number, &(struct sigaction){.sa_handler = on_interruption, .sa_mask = signals}, NULL);
    sigprocmask(how, &signals, NULL);
}

int destination_cannot_write(const struct destination *destination, int error)
{
    return cli_fail(EXIT_FAILED, "can't write %s: %s", destination->path, strerror(error));
}

/* Unlike realpath(), it also follows a link to a file that is yet to be made. */
static char *follow_links(const char *start)
{
    char *path = text_format("%s", start), target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < LINKS_MAX && (length = readlink(path, target, sizeof target)) > 0; i++) {
        const char *slash = strrchr(path, '/');
        int folder_length = slash && *target != '/' ? (int)(slash + 1 - path) : 0;
        char *next = text_format("%.*s%.*s", folder_length, path, (int)length, target);
        free(path);
        path = next;
    }
    return path;
}

static FILE *open_draft(struct destination *destination)
{
    destination->final_path = follow_links(destination->path);
    destination->draft_path = text_format("%s.XXXXXX", destination->final_path);
    mask_interruptions(SIG_BLOCK);
    int draft = mkostemp(destination->draft_path, O_CLOEXEC);
    if (draft < 0)
        return NULL;
    draft_to_remove = destination->draft_path;
    mask_interruptions(SIG_UNBLOCK);
    return fdopen(draft, "w");
}

int destination_open(struct destination *destination)
{
    struct stat status, output;
    bool is_dash = strcmp(destination->path, "-") == 0;
    bool exists = !is_dash && stat(destination->path, &status) == 0;
    /* The system may forbid following a link, such as another user's in /tmp. */
    if (!is_dash && !exists && errno != ENOENT)
        return destination_cannot_write(destination, errno);
    destination->is_standard_output =
        is_dash || (exists && !S_ISCHR(status.st_mode) && fstat(STDOUT_FILENO, &output) == 0 &&
                    output.st_dev == status.st_dev && output.st_ino == status.st_ino);
    if (destination->is_standard_output)
        destination->file = fdopen(dup(STDOUT_FILENO), "w");
    else if (exists && !S_ISREG(status.st_mode))
        destination->file = fopen(destination->path, "we");
    else
        destination->file = open_draft(destination);
    if (!destination->file)
        return destination_cannot_write(destination, destination->is_standard_output ? EBADF : errno);
    return EXIT_OK;
}

static bool publish(struct destination *destination)
{
    if (fflush(destination->file) != 0)
        return false;
    /* A pipe has nothing to sync. */
    if (fsync(fileno(destination->file)) != 0 && (errno != EINVAL || destination->draft_path))
        return false;
    if (!destination->draft_path)
        return true;
    mask_interruptions(SIG_BLOCK);
    if (rename(destination->draft_path, destination->final_path) != 0)
        return false;
    draft_to_remove = NULL;
    int folder = open(dirname(destination->final_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && fsync(folder) == 0 && close(folder) == 0;
}

int destination_publish(struct destination *destination)
{
    return publish(destination) ? EXIT_OK : destination_cannot_write(destination, errno);
}

void destination_close(struct destination *destination)
{
    if (draft_to_remove) {
        mask_interruptions(SIG_BLOCK);
        unlink(draft_to_remove);
    }
    if (destination->file)
        fclose(destination->file);
    free(destination->final_path);
    free(destination->draft_path);
}
