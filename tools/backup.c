/* baton backup: pulls a copy of the node's data into a file, which gets its name only once it is whole. */
#include "base/clock.h"
#include "base/text.h"
#include "common/print.h"
#include "common/target.h"
#include "common/terminal.h"
#include "subcommands.h"

#include <baton/backup.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct destination {
    const char *path;
    char *draft_path; /* NULL for a pipe or a device, which is written as it is */
    FILE *file;
};

static const int ENDING_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};

/* They are taken between two pieces, so that no draft is left behind. */
static void defer_ending_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(ENDING_SIGNALS); i++)
        if (signal(ENDING_SIGNALS[i], SIG_IGN) != SIG_IGN) {
            signal(ENDING_SIGNALS[i], SIG_DFL);
            sigaddset(&signals, ENDING_SIGNALS[i]);
        }
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGXFSZ, SIG_IGN);
}

static bool is_interrupted(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && !sigisemptyset(&pending);
}

static int cannot_write(const struct destination *destination, int error)
{
    return cli_fail(EXIT_FAILED, "can't write %s: %s", destination->path, strerror(error));
}

static int open_destination(struct destination *destination)
{
    struct stat status;
    if (strcmp(destination->path, "-") == 0) {
        if (isatty(STDOUT_FILENO))
            return cli_fail(EXIT_WRONG_CALL, "a backup is not for a terminal; name a file, or pipe it");
        destination->file = fdopen(dup(STDOUT_FILENO), "w");
    } else if (stat(destination->path, &status) == 0 && !S_ISREG(status.st_mode)) {
        destination->file = fopen(destination->path, "we");
    } else {
        defer_ending_signals();
        destination->draft_path = text_format("%s.XXXXXX", destination->path);
        int draft = mkostemp(destination->draft_path, O_CLOEXEC);
        destination->file = draft >= 0 ? fdopen(draft, "w") : NULL;
    }
    return destination->file ? EXIT_OK : cannot_write(destination, errno);
}

static bool publish_draft(struct destination *destination)
{
    if (fsync(fileno(destination->file)) != 0 || rename(destination->draft_path, destination->path) != 0)
        return false;
    int folder = open(dirname(destination->draft_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(destination->draft_path);
    destination->draft_path = NULL;
    return folder >= 0 && fsync(folder) == 0 && close(folder) == 0;
}

static void close_destination(struct destination *destination)
{
    if (destination->file && destination->draft_path)
        unlink(destination->draft_path);
    if (destination->file)
        fclose(destination->file);
    free(destination->draft_path);
}

static int pull(baton_connection *connection, baton_backup *backup, struct destination *destination)
{
    struct progress progress = {0};
    int status = BATON_OK, write_error = 0;
    while (!backup->is_complete && !is_interrupted() && !write_error &&
           (status = baton_backup_read(connection, backup)) == BATON_OK) {
        if (fwrite(backup->data, 1, backup->length, destination->file) < backup->length ||
            fflush(destination->file) != 0)
            write_error = errno;
        progress_show(&progress, "backup", backup->progress, quantity_bytes((double)backup->offset).text);
    }
    progress_clear(&progress);
    if (status != BATON_OK)
        return target_report(connection, status);
    if (write_error)
        return cannot_write(destination, write_error);
    if (is_interrupted())
        return cli_fail(EXIT_FAILED, "interrupted; %s is as it was", destination->path);
    return !destination->draft_path || publish_draft(destination) ? EXIT_OK
                                                                  : cannot_write(destination, errno);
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
    if (exit_status == EXIT_OK && strcmp(destination.path, "-") != 0)
        print_outcome(&target, destination.path, backup.offset, clock_monotonic_ns() - start_ns);
    return exit_status;
}
