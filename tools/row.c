/* baton get, put and del: one row. */
#include "base/buffer.h"
#include "common/key_request.h"
#include "common/print.h"
#include "subcommands.h"
#include "table/keyed.h"
#include "table/where.h"

#include <stdlib.h>
#include <unistd.h>

static void print_value(struct bytes value, bool raw)
{
    if (!raw && isatty(STDOUT_FILENO))
        print_escaped(stdout, value);
    else
        fwrite(value.data, 1, value.length, stdout);
    if (!raw)
        putchar('\n');
}

/* With --json, a missing key is an answer like any other. */
static int print_outcome(const struct target *target, const struct key_request *request,
                         const baton_connection *connection, bool raw)
{
    static const char *const OUTCOMES[] = {
        [KEY_GET] = "found", [KEY_PUT] = "stored", [KEY_DELETE] = "deleted"};
    const baton_result *result = baton_last_result(connection);
    if (result->status != BATON_OK && result->status != BATON_NO_SUCH_ROW)
        return target_report(connection, result->status);

    bool succeeded = result->status == BATON_OK, has_value = succeeded && request->kind == KEY_GET;
    struct bytes value = bytes_of(result->data, result->length);
    if (target->json)
        print_json(json_pack("{so sb so*}", "key", print_bytes_to_json(request->key), OUTCOMES[request->kind],
                             succeeded, "value", has_value ? print_bytes_to_json(value) : NULL));
    else if (has_value)
        print_value(value, raw);
    if (succeeded)
        return EXIT_OK;
    struct failure cause;
    failure_set(&cause, "no such key: %.*s", (int)MIN(request->key.length, 200), request->key.data);
    return cli_fail(EXIT_NEGATIVE, "%s",
                    target_describe_error(result->status, bytes_of_string(cause.message)).message);
}

static int run_on_key(const struct target *target, struct key_request request, bool raw)
{
    baton_connection *connection = NULL;
    int exit_status = key_request_run(&request, target, &connection);
    if (exit_status == EXIT_OK)
        exit_status = print_outcome(target, &request, connection, raw);
    baton_close(connection);
    return exit_status;
}

int get_main(int argc, char **argv)
{
    struct target target = TARGET_DEFAULT;
    struct keyed_options keyed = {0};
    bool raw = false;
    const struct flag flags[] = {
        KEYED_TABLE_FLAG(&keyed),
        {"index", "NAME", "with --table: find the row by the columns of this unique index",
         .text = &keyed.index},
        {"columns", "NAMES", "with --table: print only these", .text = &keyed.columns},
        {"csv", NULL, "with --table: print CSV", .given = &keyed.csv},
        {"raw", NULL, "print the value's bytes and nothing else", .given = &raw},
        TARGET_FLAGS(&target),
        {0},
    };
    const struct usage usage = {
        .command = "get",
        .synopsis = "KEY",
        .description =
            "Prints the value of a key, and a newline. The exit status is 1 if there is no such key.\n"
            "On a terminal, bytes that are not printable appear as \\xNN.\n" KEYED_HELP,
        .examples = "baton get greeting\n"
                    "baton get logo --raw > logo.png\n"
                    "baton get --table users 42 --columns name,age --json\n",
        .flags = flags,
        .arguments_max = SIZE_MAX,
    };
    struct words arguments = cli_parse(&usage, argc, argv);
    if (keyed_is_meant(&keyed))
        return raw ? cli_fail(EXIT_WRONG_CALL, "--raw is for plain keys, so it does not go with --table")
                   : keyed_get(&target, &keyed, arguments);
    cli_expect_arguments(&usage, arguments, 1, 1);
    if (raw && target.json)
        return cli_fail(EXIT_WRONG_CALL, "choose one of --raw and --json");
    return run_on_key(&target, (struct key_request){KEY_GET, .key = bytes_of_string(arguments.items[0])},
                      raw);
}

static int put_key(const struct target *target, const char *key, struct bytes value)
{
    return run_on_key(target, (struct key_request){KEY_PUT, bytes_of_string(key), value}, false);
}

static int read_value(FILE *file, const char *path, struct buffer *value)
{
    const size_t step = 256 * KIB;
    while (!feof(file) && !ferror(file) && value->length <= BATON_VALUE_BYTES_MAX) {
        uint8_t *room = buffer_reserve(value, step);
        if (!room)
            return cli_fail(EXIT_FAILED, "no memory to read %s", path);
        value->length += fread(room, 1, step, file);
    }
    if (ferror(file))
        return cli_fail(EXIT_WRONG_CALL, "can't read %s: %m", path);
    if (value->length > BATON_VALUE_BYTES_MAX)
        return cli_fail(EXIT_WRONG_CALL, "%s is too large: a value is at most %s", path,
                        quantity_bytes(BATON_VALUE_BYTES_MAX).text);
    return EXIT_OK;
}

static int put_file(const struct target *target, const char *key, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(path, "rbe");
    if (!file)
        return cli_fail(EXIT_WRONG_CALL, "can't read %s: %m", path);
    struct buffer value = {0};
    int exit_status = read_value(file, is_stdin ? "standard input" : path, &value);
    fclose(file);
    if (exit_status == EXIT_OK)
        exit_status = put_key(target, key, buffer_bytes(&value));
    buffer_free(&value);
    return exit_status;
}

int put_main(int argc, char **argv)
{
    struct target target = TARGET_DEFAULT;
    struct keyed_options keyed = {0};
    const char *path = NULL;
    const struct flag flags[] = {
        KEYED_TABLE_FLAG(&keyed),
        {"update", NULL, "with --table: change only the given columns of a row that exists",
         .given = &keyed.update},
        {"file", "FILE", "take the value from a file; - is standard input", .text = &path},
        TARGET_FLAGS(&target),
        {0},
    };
    const struct usage usage = {
        .command = "put",
        .synopsis = "KEY VALUE",
        .description = "Stores a value under a key, in place of any that it had.\n" KEYED_HELP,
        .examples = "baton put greeting hello\n"
                    "baton put logo --file logo.png\n"
                    "baton put -- options --verbose\n"
                    "baton put --table users 42 Ada 36\n"
                    "baton put --table users --update id=42 age=37\n",
        .flags = flags,
        .arguments_max = SIZE_MAX,
    };
    struct words arguments = cli_parse(&usage, argc, argv);
    if (keyed_is_meant(&keyed))
        return path ? cli_fail(EXIT_WRONG_CALL, "--file is for plain keys, so it does not go with --table")
                    : keyed_put(&target, &keyed, arguments);
    size_t expected = path ? 1 : 2;
    cli_expect_arguments(&usage, arguments, expected, expected);
    return path ? put_file(&target, arguments.items[0], path)
                : put_key(&target, arguments.items[0], bytes_of_string(arguments.items[1]));
}

int del_main(int argc, char **argv)
{
    struct target target = TARGET_DEFAULT;
    struct keyed_options keyed = {0};
    const struct flag flags[] = {
        KEYED_TABLE_FLAG(&keyed),
        WHERE_FLAG(&keyed.where),
        TARGET_FLAGS(&target),
        {0},
    };
    const struct usage usage = {
        .command = "del",
        .synopsis = "KEY",
        .description = "Deletes a key. The exit status is 1 if there was no such key.\n" KEYED_HELP,
        .examples = "baton del greeting\n"
                    "baton del --table users 42\n"
                    "baton del --table users --where 'age is null'\n",
        .flags = flags,
        .arguments_max = SIZE_MAX,
    };
    struct words arguments = cli_parse(&usage, argc, argv);
    if (keyed_is_meant(&keyed)) {
        int exit_status = keyed_del(&target, &keyed, arguments);
        free(keyed.where.items);
        return exit_status;
    }
    cli_expect_arguments(&usage, arguments, 1, 1);
    return run_on_key(&target, (struct key_request){KEY_DELETE, .key = bytes_of_string(arguments.items[0])},
                      false);
}
