/* baton backup: pulls a copy of the node's data into a file, which gets its name only once it is whole. */
#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "common/print.h"
#include "common/target.h"
#include "common/terminal.h"
#include "subcommands.h"

#include <baton/backup.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINKS_MAX = 40 };

struct destination {
    const char *path;
    bool is_standard_output;
    char *final_path; /* where `path` leads, past any symbolic links */
    char *draft_path; /* NULL for a pipe or a device, which is written as it is */
    FILE *file;
};

/* A signal handler has no arguments of ours. */
static _Atomic(const char *) draft_to_remove;

static void on_interruption(int number)
{
    (void)number;
    static const char MESSAGE[] = "baton: interrupted; the backup's file is as it was\n";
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

static int cannot_write(const struct destination *destination, int error)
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

static int open_destination(struct destination *destination)
{
    struct stat status, output;
    bool is_dash = strcmp(destination->path, "-") == 0;
    bool exists = !is_dash && stat(destination->path, &status) == 0;
    /* The system may forbid following a link, such as another user's in /tmp. */
    if (!is_dash && !exists && errno != ENOENT)
        return cannot_write(destination, errno);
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
        return cannot_write(destination, destination->is_standard_output ? EBADF : errno);
    if (isatty(fileno(destination->file)))
        return cli_fail(EXIT_WRONG_CALL, "a backup is not for a terminal; name a file, or pipe it");
    return EXIT_OK;
}

static bool publish(struct destination *destination)
{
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

static void close_destination(struct destination *destination)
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

static int pull(baton_connection *connection, baton_backup *backup, struct destination *destination)
{
    struct progress progress = {0};
    int status = BATON_OK, write_error = 0;
    while (!backup->is_complete && !write_error &&
           (status = baton_backup_read(connection, backup)) == BATON_OK) {
        if (fwrite(backup->data, 1, backup->length, destination->file) < backup->length ||
            fflush(destination->file) != 0)
            write_error = errno;
        progress_draw(&progress, "backup", backup->progress, quantity_bytes((double)backup->offset).text);
    }
    progress_clear(&progress);
    if (status != BATON_OK)
        return target_report(connection, status);
    if (write_error)
        return cannot_write(destination, write_error);
    return publish(destination) ? EXIT_OK : cannot_write(destination, errno);
}

static void print_outcome(const struct target *target, const char *path, uint64_t size, uint64_t duration_ns)
{
    if (target->json) {
        print_json(json_pack("{s:o, s:I, s:I}", "file", print_bytes_to_json(bytes_of_string(path)), "bytes",
                             (json_int_t)size, "duration_ms", (json_int_t)(duration_ns / NS_PER_MS)));
        return;
    }
    printf("wrote %s to ", quantity_bytes((double)size).text);
    print_escaped(stdout, bytes_of_string(path));
    printf(" in %s\n", quantity_duration((double)duration_ns).text);
}

int backup_main(int argc, char **argv)
{
    struct target target = TARGET_OF_OPERATOR;
    const struct flag flags[] = {TARGET_FLAGS(&target), {0}};
    const struct usage usage = {
        .command = "backup",
        .synopsis = "FILE",
        .description =
            "Writes a consistent copy of the node's data to FILE, on this machine, while the node\n"
            "goes on serving. An older FILE is replaced only once the copy is whole and synced.\n"
            "- is standard output. `batond --restore FILE` fills a new DataDir from the copy.\n",
        .examples = "baton backup nightly.backup\n"
                    "baton backup - | gzip > nightly.backup.gz\n",
        .flags = flags,
        .arguments_min = 1,
        .arguments_max = 1,
    };
    struct destination destination = {.path = cli_parse(&usage, argc, argv).items[0]};

    baton_connection *connection = NULL;
    baton_backup backup = {0};
    uint64_t start_ns = clock_monotonic_ns();
    int exit_status = target_connect(&target, &connection);
    if (exit_status == EXIT_OK)
        exit_status = open_destination(&destination);
    if (exit_status == EXIT_OK)
        exit_status = pull(connection, &backup, &destination);
    close_destination(&destination);
    baton_close(connection);
    if (exit_status == EXIT_OK && !destination.is_standard_output)
        print_outcome(&target, destination.path, backup.offset, clock_monotonic_ns() - start_ns);
    return exit_status;
}
