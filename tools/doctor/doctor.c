/* baton doctor: measures the machine and a node for a moment, and says what costs the node latency. */
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "common/target.h"
#include "doctor/contention.h"
#include "doctor/doctor_report.h"
#include "doctor/kernel_tuning.h"
#include "doctor/memory_tuning.h"
#include "machine/machine.h"
#include "subcommands.h"

enum { PROCESS_SAMPLES = 8 };

static const char DESCRIPTION[] =
    "Reports what on this machine slows a node down, with the command that fixes each. It measures how\n"
    "late threads wake on each CPU, reads how long the node's threads waited for a CPU, and checks the\n"
    "kernel's settings. It changes nothing. Run it on the node's machine, best under load. With no node\n"
    "at the default address, it examines the machine alone.\n";

static const char EXAMPLES[] = "baton doctor\n"
                               "baton doctor --port 7187 --seconds 10\n"
                               "baton doctor --no-node --json\n";

static void choose_cpus(struct examination *examination)
{
    machine_affinity(0, &examination->all_cpus);
    examination->cpus = examination->node.is_local ? (cpu_set_t){0} : examination->all_cpus;
    for (size_t i = 0; i < examination->node.thread_count; i++)
        CPU_OR(&examination->cpus, &examination->cpus, &examination->node.threads[i].cpus);
    CPU_OR(&examination->all_cpus, &examination->all_cpus, &examination->cpus);
}

static void measure(struct examination *examination)
{
    char process[16] = "self";
    if (examination->node.is_local)
        snprintf(process, sizeof process, "%d", examination->node.pid);
    choose_cpus(examination);

    cgroup_read_limits(&examination->limits_before, examination->root, process);
    struct cpu_probe *probe = cpu_probe_start(&examination->all_cpus);
    struct process_watch *watch = busy_processes_start();
    for (int i = 0; i < PROCESS_SAMPLES; i++) {
        cpu_probe_measure(probe, (uint64_t)(examination->seconds * NS_PER_SECOND / PROCESS_SAMPLES));
        busy_processes_sample(watch);
    }
    examination->busy = busy_processes_finish(watch);
    examination->readings = cpu_probe_finish(probe);
    cgroup_read_limits(&examination->limits, examination->root, process);
}

static int measure_with_node(struct examination *examination, baton_connection *connection)
{
    json_t *before = NULL, *after = NULL;
    int exit_status = target_await_json(connection, baton_stats(connection, NULL, NULL), &before);
    if (exit_status != EXIT_OK)
        return exit_status;
    node_view_from_stats(&examination->node, before, before);
    if (!examination->node.is_local)
        cli_notice("the node is on another machine or in another container; from here, the doctor sees only "
                   "how long its threads waited for a CPU");

    measure(examination);
    exit_status = target_await_json(connection, baton_stats(connection, NULL, NULL), &after);
    node_view_free(&examination->node);
    if (exit_status == EXIT_OK)
        node_view_from_stats(&examination->node, before, after);
    json_decref(before);
    json_decref(after);
    return exit_status;
}

static void report(const struct examination *examination, bool as_json)
{
    struct findings findings = {0};
    contention_diagnose(examination, &findings);
    kernel_tuning_diagnose(examination, &findings);
    memory_tuning_diagnose(examination, &findings);
    if (as_json)
        doctor_report_json(examination, &findings);
    else
        doctor_report_text(examination, &findings);
    findings_free(&findings);
}

/* A node that the user named must answer. One at the default address is examined if it happens to be there.
 */
static int connect_if_there(const struct target *target, baton_connection **connection)
{
    struct target unnamed = TARGET_DEFAULT;
    if (target->port != unnamed.port || strcmp(target->host, unnamed.host) != 0 ||
        target_has_credentials(target))
        return target_connect(target, connection);
    struct failure failure;
    if (target_try_connect(target, connection, &failure) != EXIT_OK)
        cli_notice("examining the machine alone: %s", failure.message);
    return EXIT_OK;
}

int doctor_main(int argc, char **argv)
{
    struct target target = TARGET_OF_OPERATOR;
    struct examination examination = {.root = "", .seconds = 2};
    bool skips_node = false;
    const struct flag flags[] = {
        {"seconds", "S", "how long to measure (2)", .number = &examination.seconds, .min = 0.1, .max = 3600},
        {"no-node", NULL, "examine the machine alone", .given = &skips_node},
        TARGET_FLAGS(&target),
        {0},
    };
    cli_parse(&(struct usage){"doctor", "", DESCRIPTION, EXAMPLES, flags, 0, 0}, argc, argv);
    examination.port = (int)target.port;

    baton_connection *connection = NULL;
    int exit_status = skips_node ? EXIT_OK : connect_if_there(&target, &connection);
    if (connection) {
        exit_status = measure_with_node(&examination, connection);
        baton_close(connection);
    } else if (exit_status == EXIT_OK) {
        measure(&examination);
    }
    if (exit_status == EXIT_OK)
        report(&examination, target.json);

    node_view_free(&examination.node);
    free(examination.readings.items);
    free(examination.busy.items);
    return exit_status;
}
