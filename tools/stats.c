/* baton stats: a node's counters, once. */
#include "common/glossary.h"
#include "common/print.h"
#include "common/report.h"
#include "common/target.h"
#include "common/terminal.h"
#include "common/traffic.h"
#include "subcommands.h"

static const char THREAD_NOTE[] =
    "recv reads requests, tc routes them, ldm reads and writes the rows, and send writes the replies.\n"
    "spin: awake and looking for work. run delay: ready to run, but waiting for a CPU. signals: messages\n"
    "from other blocks. flushes: batches of messages passed on. sends: writes to sockets.\n"
    "`baton stats --help` explains the other words.\n";

#define THREAD_ROW "%-9s %-25s %-4s %8s %8s %9s %7s %7s %7s %7s"

static struct quantity count_of(const json_t *object, const char *name)
{
    return quantity_count(report_number(object, name));
}

static struct quantity duration_of(const json_t *object, const char *name)
{
    return quantity_duration(report_number(object, name));
}

static void print_summary(const json_t *stats)
{
    struct report_line lines[REPORT_LINES_MAX + TRAFFIC_LINES];
    size_t count = report_summary(stats, lines);
    json_t *traffic = traffic_between(NULL, stats);
    traffic_describe(traffic, lines + count);
    json_decref(traffic);
    count += TRAFFIC_LINES;
    for (size_t i = 0; i < count; i++)
        printf("%-13s%s\n", lines[i].label, lines[i].value.text);
    printf("%-13s%.0f on rows, with %.0f system calls; ldm served %.0f reads, and query %.0f\n", "operations",
           report_number(stats, "ops"), report_number(stats, "syscalls"), report_number(stats, "ldm_reads"),
           report_number(stats, "query_reads"));
}

static void print_tables(const json_t *tables)
{
    printf("\n%s%-31s %12s %10s%s\n", terminal_style(stdout, STYLE_BOLD), "table", "rows", "memory",
           terminal_style(stdout, STYLE_RESET));
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *table = json_array_get(tables, i);
        printf("%-31s %12.0f %10s\n", report_string(table, "name").text, report_number(table, "rows"),
               quantity_bytes(report_number(table, "bytes")).text);
    }
}

static void print_threads(const json_t *stats)
{
    printf("\n%s" THREAD_ROW "%s\n", terminal_style(stdout, STYLE_BOLD), "thread", "blocks", "cpus", "work",
           "spin", "run delay", "signals", "flushes", "sends", "wakeups",
           terminal_style(stdout, STYLE_RESET));
    const json_t *thread = NULL;
    for (size_t i = 0; (thread = report_thread(stats, i)); i++)
        printf(THREAD_ROW "\n", report_string(thread, "name").text, report_blocks(thread).text,
               report_cpus(thread).text, duration_of(thread, "busy_ns").text,
               duration_of(thread, "spin_ns").text, duration_of(thread, "run_delay_ns").text,
               count_of(thread, "signals").text, count_of(thread, "flushes").text,
               count_of(thread, "sends").text, count_of(thread, "wakeups").text);
    printf("\n%s%s%s", terminal_style(stdout, STYLE_DIM), THREAD_NOTE, terminal_style(stdout, STYLE_RESET));
}

int stats_main(int argc, char **argv)
{
    struct target target = TARGET_OF_OPERATOR;
    const struct flag flags[] = {TARGET_FLAGS(&target), {0}};
    const struct usage usage = {
        .command = "stats",
        .description = "Prints a node's counters. They count from its start, except those of the threads, "
                       "which count from\n"
                       "the last `baton reshape`. --json gives all counters, unrounded.\n"
                       "\n" GLOSSARY_SUMMARY "\n" GLOSSARY_LAYOUT GLOSSARY_OTHER_BLOCKS,
        .examples = "baton stats\n"
                    "baton stats --json | jq .rows\n",
        .flags = flags,
    };
    cli_parse(&usage, argc, argv);

    baton_connection *connection = NULL;
    json_t *stats = NULL;
    int exit_status = target_connect_to_one(&target, "these figures are of", &connection);
    if (exit_status == EXIT_OK)
        exit_status = target_await_json(connection, baton_stats(connection, NULL, NULL), &stats);
    baton_close(connection);
    if (exit_status != EXIT_OK)
        return exit_status;

    if (target.json) {
        print_json(stats);
    } else {
        print_summary(stats);
        print_tables(json_object_get(stats, "tables"));
        print_threads(stats);
        json_decref(stats);
    }
    return EXIT_OK;
}
