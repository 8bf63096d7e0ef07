#include "doctor/doctor_report.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "common/print.h"
#include "common/terminal.h"
#include "doctor/contention.h"
#include "machine/machine_json.h"

enum { SUMMARY_COLUMN = 27, SUMMARY_WIDTH_MIN = 30 };

static const struct {
    const char *name;
    enum style style;
} VERDICTS[] = {
    [VERDICT_OK] = {"ok", STYLE_GREEN},
    [VERDICT_INFO] = {"info", STYLE_CYAN},
    [VERDICT_WARNING] = {"warning", STYLE_YELLOW},
};

static void print_note(const char *lines)
{
    printf("%s%s%s", terminal_style(stdout, STYLE_DIM), lines, terminal_style(stdout, STYLE_RESET));
}

static void print_cpus(const struct examination *examination)
{
    printf("%s%4s  %9s  %9s  %9s  %10s  %5s  %s%s\n", terminal_style(stdout, STYLE_BOLD), "CPU", "delay p50",
           "p99", "max", "interrupts", "steal", "pinned threads", terminal_style(stdout, STYLE_RESET));
    for (size_t i = 0; i < examination->readings.count; i++) {
        const struct cpu_reading *reading = &examination->readings.items[i];
        char *threads = node_view_threads_on(&examination->node, reading->cpu);
        printf("%4d  %9s  %9s  %9s  %9.0f%%  %4.0f%%  %s\n", reading->cpu,
               quantity_duration((double)reading->delay_p50_ns).text,
               quantity_duration((double)reading->delay_p99_ns).text,
               quantity_duration((double)reading->delay_max_ns).text, reading->interrupt_share * 100,
               reading->steal_share * 100, *threads ? threads : "-");
        free(threads);
    }
    print_note(
        "delay: how late a sleeping thread woke; 50% and 99% of the wake-ups were within p50 and p99.\n"
        "interrupts, steal: the share of the time that went to interrupts, and to other virtual machines.\n");
}

static void print_threads(const struct node_view *node)
{
    printf("\n%s%-10s  %6s  %9s  %s%s\n", terminal_style(stdout, STYLE_BOLD), "thread", "busy", "run delay",
           "CPUs", terminal_style(stdout, STYLE_RESET));
    for (const struct node_thread *thread = node->threads; thread < node->threads + node->thread_count;
         thread++)
        printf("%-10s  %5.1f%%  %8.1f%%  %s\n", thread->name, thread->busy_share * 100,
               thread->run_delay_share * 100,
               node->is_local ? cpu_list_format(&thread->cpus).text : "elsewhere");
    print_note(
        "run delay: the share of the time in which it was ready to run, but waited for a CPU.\n"
        "recv reads requests, tc routes them, ldm reads and writes the rows, and send writes the replies.\n");
}

/* A command is never wrapped, so that it can be pasted. */
static void print_finding(const struct finding *finding)
{
    printf("%s%-7s%s  %-16s  ", terminal_style(stdout, VERDICTS[finding->verdict].style),
           VERDICTS[finding->verdict].name, terminal_style(stdout, STYLE_RESET), finding->topic);
    print_wrapped(stdout, finding->summary, SUMMARY_COLUMN,
                  (size_t)MAX(terminal_columns(stdout), SUMMARY_COLUMN + SUMMARY_WIDTH_MIN));
    for (const char *command = finding->fix; command && *command;) {
        int length = (int)strcspn(command, "\n");
        printf("%13s %s%.*s%s\n", command == finding->fix ? "fix:" : "", terminal_style(stdout, STYLE_BOLD),
               length, command, terminal_style(stdout, STYLE_RESET));
        command += length + (command[length] == '\n');
    }
}

void doctor_report_text(const struct examination *examination, const struct findings *findings)
{
    if (examination->node.is_local)
        printf("Watched this machine and the node with pid %d for %g s.\n\n", examination->node.pid,
               examination->seconds);
    else
        printf("Watched this machine for %g s.\n\n", examination->seconds);
    print_cpus(examination);
    if (examination->node.thread_count)
        print_threads(&examination->node);

    putchar('\n');
    size_t warnings = 0;
    for (size_t i = 0; i < findings->count; i++) {
        print_finding(&findings->items[i]);
        warnings += findings->items[i].verdict == VERDICT_WARNING;
    }
    printf("\n%zu warning%s. Nothing was changed.\n", warnings, print_plural(warnings));
}

static double in_microseconds(uint64_t ns)
{
    return (double)ns / NS_PER_US;
}

static json_t *readings_to_json(const struct cpu_readings *readings)
{
    json_t *cpus = json_array();
    for (const struct cpu_reading *reading = readings->items; reading < readings->items + readings->count;
         reading++)
        json_array_append_new(cpus, json_pack("{si sf sf sf sf sf}", "cpu", reading->cpu, "delay_p50_us",
                                              in_microseconds(reading->delay_p50_ns), "delay_p99_us",
                                              in_microseconds(reading->delay_p99_ns), "delay_max_us",
                                              in_microseconds(reading->delay_max_ns), "interrupt_share",
                                              reading->interrupt_share, "steal_share", reading->steal_share));
    return cpus;
}

static json_t *node_to_json(const struct node_view *node)
{
    if (!node->thread_count)
        return json_null();
    json_t *threads = json_array();
    for (const struct node_thread *thread = node->threads; thread < node->threads + node->thread_count;
         thread++) {
        json_array_append_new(
            threads, json_pack("{ss so sf sf}", "name", thread->name, "cpus", cpus_to_json(&thread->cpus),
                               "busy_share", thread->busy_share, "run_delay_share", thread->run_delay_share));
    }
    return json_pack("{si sb so}", "pid", node->pid, "local", node->is_local, "threads", threads);
}

static json_t *competitors_to_json(const struct examination *examination)
{
    json_t *competitors = json_array();
    for (size_t i = 0; i < examination->busy.count; i++) {
        const struct busy_process *process = &examination->busy.items[i];
        if (!contention_is_competitor(examination, process))
            continue;
        char *name = text_printable(process->name);
        json_array_append_new(competitors, json_pack("{si ss si sf}", "pid", process->pid, "name", name,
                                                     "cpu", process->cpu, "share", process->share));
        free(name);
    }
    return competitors;
}

void doctor_report_json(const struct examination *examination, const struct findings *findings)
{
    json_t *list = json_array();
    for (const struct finding *finding = findings->items; finding < findings->items + findings->count;
         finding++)
        json_array_append_new(list, json_pack("{ss ss ss ss?}", "topic", finding->topic, "verdict",
                                              VERDICTS[finding->verdict].name, "summary", finding->summary,
                                              "fix", finding->fix));
    print_json(json_pack("{sf so so so so}", "seconds", examination->seconds, "cpus",
                         readings_to_json(&examination->readings), "node", node_to_json(&examination->node),
                         "competitors", competitors_to_json(examination), "findings", list));
}
