/* baton backup: pulls a copy of the node's data into a file, which gets its name only once it is whole. */
#include "base/clock.h"
#include "common/destination.h"
#include "common/print.h"
#include "common/shards.h"
#include "common/target.h"
#include "common/terminal.h"
#include "subcommands.h"

#include <baton/backup.h>
#include <errno.h>
#include <unistd.h>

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
    return write_error ? destination_cannot_write(destination, write_error)
                       : destination_publish(destination);
}

static void print_outcome(const struct target *target, const json_t *shards, const char *path, uint64_t size,
                          uint64_t duration_ns)
{
    if (target->json) {
        print_json(json_pack("{s:o, s:I, s:I, s:o*}", "file", print_bytes_to_json(bytes_of_string(path)),
                             "bytes", (json_int_t)size, "duration_ms", (json_int_t)(duration_ns / NS_PER_MS),
                             "shard", shards_backup_json(shards)));
        return;
    }
    printf("wrote %s to ", quantity_bytes((double)size).text);
    print_escaped(stdout, bytes_of_string(path));
    printf(" in %s\n", quantity_duration((double)duration_ns).text);
}

int backup_main(int argc, char **argv)
{
    struct target target = TARGET_OF_OPERATOR;
    target.describes_shards = true;
    const struct flag flags[] = {TARGET_FLAGS(&target), {0}};
    const struct usage usage = {
        .command = "backup",
        .synopsis = "FILE",
        .description =
            "Writes a consistent copy of the node's data to FILE, on this machine, while the node\n"
            "goes on serving. An older FILE is replaced only once the copy is whole and synced.\n"
            "A FILE of - is standard output. `batond --restore FILE` fills a new data directory from the "
            "copy.\n"
            "In a sharded cluster it holds only one node group's data, so back up each group.\n",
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
    json_t *shards = shards_of(connection);
    if (exit_status == EXIT_OK)
        exit_status = destination_open(&destination);
    if (exit_status == EXIT_OK && isatty(fileno(destination.file)))
        exit_status = cli_fail(EXIT_WRONG_CALL, "a backup is not for a terminal; name a file, or pipe it");
    if (exit_status == EXIT_OK)
        exit_status = pull(connection, &backup, &destination);
    destination_close(&destination);
    baton_close(connection);
    if (exit_status == EXIT_OK && !destination.is_standard_output)
        print_outcome(&target, shards, destination.path, backup.offset, clock_monotonic_ns() - start_ns);
    if (exit_status == EXIT_OK)
        shards_note_backup(shards);
    json_decref(shards);
    return exit_status;
}
