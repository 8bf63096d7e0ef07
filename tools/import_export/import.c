/* `baton import`: its flags, its steps, and what it prints. job.h has the plan. */
#include "base/clock.h"
#include "common/print.h"
#include "import_export/job.h"
#include "subcommands.h"
#include "table/schema_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

static const char DESCRIPTION[] =
    "Loads the rows of FILE, which is CSV with a heading or JSON Lines; - is standard input.\n"
    "It finds the delimiter and the heading, and asks for a flag where a value could mean two things.\n"
    "It checks the whole file first: if a row is bad, nothing is loaded, and the exit status is 1.\n";

static const char EXAMPLES[] =
    "baton import people people.csv --create --key id\n"
    "baton import people people.csv --existing replace --dates dmy\n"
    "baton import people people.jsonl --existing keep --skip-bad-rows\n"
    "baton import people - --existing replace --encoding windows-1252 < people.csv\n";

/* The flags that take a word, as they were given. */
struct flag_words {
    const char *key, *text, *format, *delimiter, *decimal, *dates, *existing;
};

static void split_names(const char *flag, const char *list, struct names *names)
{
    while (list) {
        const char *end = strchrnul(list, ',');
        if (end == list ||
            names_add(names, name_of_heading(bytes_of(list, (size_t)(end - list)), 0).text) < 0)
            exit(cli_fail(EXIT_WRONG_CALL, "%s takes names of columns, with commas between them", flag));
        list = *end ? end + 1 : NULL;
    }
}

static char delimiter_named(const char *word)
{
    if (strcasecmp(word, "tab") == 0 || strcmp(word, "\\t") == 0)
        return '\t';
    if (strlen(word) != 1 || !isascii(*word) || strchr("\"\r\n", *word))
        exit(cli_fail(EXIT_WRONG_CALL, "--delimiter takes one ASCII character but a quote, or the word tab"));
    return *word;
}

static void take_words(struct import_options *options, const struct flag_words *words, const char *path)
{
    static const char *const MARKS[] = {"point", "comma"}, *const ORDERS[] = {"dmy", "mdy"},
                             *const CHOICES[] = {"refuse", "keep", "replace"};
    if (options->create != !!words->key || (words->text && !options->create))
        exit(cli_fail(EXIT_WRONG_CALL, options->create
                                           ? "--create needs --key, with the primary key's columns"
                                           : "--key and --text go with --create"));
    split_names("--key", words->key, &options->keys);
    split_names("--text", words->text, &options->text_columns);
    if (options->keys.count > BATON_KEY_COLUMNS_MAX)
        exit(cli_fail(EXIT_WRONG_CALL, "a primary key has at most %d columns", BATON_KEY_COLUMNS_MAX));
    options->format = format_choose(words->format, path);
    if (words->delimiter)
        options->delimiter = delimiter_named(words->delimiter);
    if (words->decimal)
        options->decimal_mark =
            MARK_POINT + cli_choose("decimal mark", words->decimal, MARKS, COUNT_OF(MARKS));
    options->date_order =
        words->dates ? cli_choose("order of dates", words->dates, ORDERS, COUNT_OF(ORDERS)) : ORDER_UNKNOWN;
    if (words->existing)
        options->existing = cli_choose("choice for --existing", words->existing, CHOICES, COUNT_OF(CHOICES));
}

static int connect_to_create(struct job *job)
{
    const char *name = job->options.table;
    if (strcmp(name_of_heading(bytes_of_string(name), 0).text, name) != 0 || strcasecmp(name, "kv") == 0)
        return cli_fail(
            EXIT_WRONG_CALL,
            "a table's name is at most %d letters, digits and underscores, with no digit first, and "
            "is not kv",
            BATON_NAME_BYTES_MAX);
    int exit_status = target_connect_for_tables(&job->options.target, &job->opened.connection);
    if (exit_status != EXIT_OK)
        return exit_status;
    baton_table *table = NULL;
    int status = baton_table_open(job->opened.connection, name, &table);
    baton_table_free(table);
    if (status == BATON_OK)
        return cli_fail(target_exit_status(BATON_TABLE_EXISTS),
                        "table %s exists; leave out --create and --key to load into it", name);
    return status == BATON_NO_SUCH_TABLE ? EXIT_OK : target_report(job->opened.connection, status);
}

/* All that comes before the first change. */
static int prepare(struct job *job)
{
    int exit_status = heading_find(job);
    if (exit_status == EXIT_OK && job->options.create)
        exit_status = inference_define_table(job);
    if (exit_status == EXIT_OK)
        exit_status = check_rows(job);
    uint64_t unstaged_count = job->bad_rows.count;
    if (exit_status == EXIT_OK)
        exit_status = clashes_find(job);
    job->due_count = job->stage.row_count - job->kept_count - (job->bad_rows.count - unstaged_count);
    if (exit_status == EXIT_OK && job->bad_rows.count > 0 && !job->options.skip_bad_rows)
        return EXIT_NEGATIVE;
    return exit_status;
}

static void print_outcome(const struct job *job, uint64_t duration_ns)
{
    const struct import_options *options = &job->options;
    if (options->create)
        schema_text_print(job->opened.table);
    uint64_t count = options->dry_run ? job->due_count : job->loaded_count;
    printf("%s %" PRIu64 " row%s into %s", options->dry_run ? "would load" : "loaded", count,
           print_plural(count), baton_table_name(job->opened.table));
    if (!options->dry_run)
        printf(" in %s", quantity_duration((double)duration_ns).text);
    if (job->kept_count > 0)
        printf("; kept %" PRIu64 " that the table had", job->kept_count);
    if (job->bad_rows.count > 0)
        printf("; skipped %" PRIu64 " bad row%s", job->bad_rows.count, print_plural(job->bad_rows.count));
    putchar('\n');
}

static void print_outcome_as_json(const struct job *job, bool was_accepted, uint64_t duration_ns)
{
    const struct import_options *options = &job->options;
    print_json(json_pack(
        "{ss sI sI sI sI so so* so* sI}", "table", options->table, "loaded", (json_int_t)job->loaded_count,
        "kept", (json_int_t)job->kept_count, "bad", (json_int_t)job->bad_rows.count, "unknown",
        (json_int_t)job->unknown_count, "problems", bad_rows_to_json(&job->bad_rows), "would_load",
        was_accepted && options->dry_run ? json_integer((json_int_t)job->due_count) : NULL, "definition",
        was_accepted && options->create ? schema_text_to_json(job->opened.table) : NULL, "duration_ms",
        (json_int_t)(duration_ns / NS_PER_MS)));
}

static int run(struct job *job, const char *path)
{
    const struct import_options *options = &job->options;
    uint64_t start_ns = clock_monotonic_ns();
    int exit_status = options->create ? connect_to_create(job)
                                      : opened_table_open(&job->opened, &options->target, options->table);
    if (exit_status == EXIT_OK)
        exit_status = source_open(&job->source, path, options->encoding);
    if (exit_status != EXIT_OK)
        return exit_status;

    exit_status = prepare(job);
    bool was_accepted = exit_status == EXIT_OK;
    if (was_accepted && !options->dry_run)
        exit_status = load_rows(job);
    bad_rows_print(&job->bad_rows, job->source.name);
    if (!was_accepted)
        cli_notice("nothing was loaded%s",
                   exit_status == EXIT_NEGATIVE && job->bad_rows.count > 0 && !job->bad_rows.is_file_refused
                       ? "; --skip-bad-rows loads the good rows"
                       : "");
    if (options->target.json)
        print_outcome_as_json(job, was_accepted, clock_monotonic_ns() - start_ns);
    else if (exit_status == EXIT_OK)
        print_outcome(job, clock_monotonic_ns() - start_ns);
    return exit_status;
}

int import_main(int argc, char **argv)
{
    struct job job = {.options.target = TARGET_DEFAULT};
    struct import_options *options = &job.options;
    struct flag_words words = {0};
    int64_t shown_count = 20;
    const struct flag flags[] = {
        {"create", NULL, "make the table, with columns inferred from the file", .given = &options->create},
        {"key", "COLUMNS", "with --create: the primary key", .text = &words.key},
        {"text", "COLUMNS", "with --create: keep these as text", .text = &words.text},
        {"existing", "CHOICE", "for a key that the table has: refuse (the default), keep or replace its row",
         .text = &words.existing},
        {"skip-bad-rows", NULL, "load the good rows, and report the others",
         .given = &options->skip_bad_rows},
        {"show-bad-rows", "N", "list at most N bad rows (20)", .integer = &shown_count, .min = 1, .max = 1e5},
        {"ignore-unknown-columns", NULL, "leave out columns that the table lacks",
         .given = &options->ignore_unknown_columns},
        {"dry-run", NULL, "check the file, and change nothing", .given = &options->dry_run},
        {"format", "FORMAT", "csv or jsonl (by the file's name and start)", .text = &words.format},
        {"encoding", "NAME", "such as windows-1252 (UTF-8, or what a byte-order mark says)",
         .text = &options->encoding},
        {"delimiter", "CHARACTER", "between fields (a comma, semicolon, tab or |)", .text = &words.delimiter},
        {"decimal", "MARK", "point or comma: what 1,234 and 1.234 mean", .text = &words.decimal},
        {"dates", "ORDER", "dmy or mdy: what 01/02/2026 means", .text = &words.dates},
        {"null", "WORD", "a field that means NULL, such as NA", .text = &options->null_word},
        {"raw", NULL, "keep the ' that export puts before text that looks like a formula",
         .given = &options->raw},
        TARGET_FLAGS(&options->target),
        {0}};
    const struct usage usage = {"import", "TABLE FILE", DESCRIPTION, EXAMPLES, flags, 2, 2};
    struct words arguments = cli_parse(&usage, argc, argv);
    options->table = arguments.items[0];
    job.bad_rows.complaints_max = (size_t)shown_count;
    take_words(options, &words, arguments.items[1]);

    int exit_status = run(&job, arguments.items[1]);
    bad_rows_free(&job.bad_rows);
    stage_close(&job.stage);
    source_close(&job.source);
    opened_table_close(&job.opened);
    return exit_status;
}
