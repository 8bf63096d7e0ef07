#include "doctor/memory_tuning.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "common/print.h"
#include "machine/kernel_file.h"

#define HUGE_PAGE_DIRECTORY "/sys/kernel/mm/transparent_hugepage"
#define NODE_DIRECTORY "/sys/devices/system/node"
#define REMOTE_SHARE_MAX 0.10

static void report_huge_page_use(const struct examination *examination, struct findings *findings)
{
    struct kernel_file usage =
        kernel_file_read("%s/proc/%d/smaps_rollup", examination->root, examination->node.pid);
    uint64_t all_kib = 0, huge_kib = 0;
    if (examination->node.is_local && kernel_file_number(&usage, "Anonymous:", &all_kib) &&
        kernel_file_number(&usage, "AnonHugePages:", &huge_kib))
        findings_add(findings, "huge pages", VERDICT_OK, "available; they hold %s of the node's %s",
                     quantity_bytes((double)(huge_kib * KIB)).text,
                     quantity_bytes((double)(all_kib * KIB)).text);
    else
        findings_add(findings, "huge pages", VERDICT_OK, "available");
}

static void check_huge_pages(const struct examination *examination, struct findings *findings)
{
    struct kernel_file enabled = kernel_file_read("%s" HUGE_PAGE_DIRECTORY "/enabled", examination->root);
    if (!*enabled.text) {
        findings_add(findings, "huge pages", VERDICT_INFO, "this kernel shows no transparent huge pages");
    } else if (strstr(enabled.text, "[never]")) {
        findings_add(
            findings, "huge pages", VERDICT_WARNING,
            "off, so most reads of a large table also miss the TLB, the CPU's cache of page addresses");
        findings_add_fix(findings, "echo madvise | sudo tee " HUGE_PAGE_DIRECTORY "/enabled");
    } else if (strstr(kernel_file_read("%s" HUGE_PAGE_DIRECTORY "/defrag", examination->root).text,
                      "[always]")) {
        findings_add(findings, "huge pages", VERDICT_WARNING,
                     "defrag is always, so any page fault may stall to compact memory");
        findings_add_fix(findings, "echo defer | sudo tee " HUGE_PAGE_DIRECTORY "/defrag");
    } else {
        report_huge_page_use(examination, findings);
    }
}

/* The kernel writes a list of NUMA nodes as it does a list of CPUs. */
static cpu_set_t read_list(struct kernel_file file)
{
    cpu_set_t list;
    struct failure ignored;
    return cpu_list_parse(&list, file.text, &ignored) ? list : (cpu_set_t){0};
}

static cpu_set_t numa_nodes_of(const struct examination *examination, const cpu_set_t *online,
                               const cpu_set_t *cpus)
{
    cpu_set_t nodes = {0};
    CPU_LIST_FOREACH (node, online) {
        cpu_set_t own =
            read_list(kernel_file_read("%s" NODE_DIRECTORY "/node%d/cpulist", examination->root, node));
        CPU_AND(&own, &own, cpus);
        if (CPU_COUNT(&own))
            CPU_SET(node, &nodes);
    }
    return nodes;
}

/* In numa_maps, the word "N1=300" says that 300 pages of a mapping are on NUMA node 1. */
static double remote_share(const struct examination *examination, const cpu_set_t *local_nodes)
{
    char *path = text_format("%s/proc/%d/numa_maps", examination->root, examination->node.pid);
    FILE *maps = fopen(path, "re");
    free(path);
    if (!maps)
        return 0;
    double all = 0, remote = 0;
    for (char word[64]; fscanf(maps, "%63s", word) == 1;) {
        char *rest = NULL;
        unsigned long node = strtoul(word + 1, &rest, 10);
        if (word[0] != 'N' || !isdigit((unsigned char)word[1]) || *rest != '=')
            continue;
        double pages = strtod(rest + 1, NULL);
        all += pages;
        remote += CPU_ISSET(node, local_nodes) ? 0 : pages;
    }
    fclose(maps);
    return remote / MAX(all, 1);
}

static void check_placement(const struct examination *examination, const cpu_set_t *online,
                            struct findings *findings)
{
    const struct node_view *node = &examination->node;
    cpu_set_t used = numa_nodes_of(examination, online, &examination->cpus);
    for (size_t i = 0; i < node->thread_count; i++) {
        cpu_set_t reach = numa_nodes_of(examination, online, &node->threads[i].cpus);
        if (CPU_COUNT(&reach) > 1) {
            findings_add(findings, "NUMA", VERDICT_WARNING,
                         "%s may move between NUMA nodes %s, away from its memory", node->threads[i].name,
                         cpu_list_format(&reach).text);
            findings_add_fix(
                findings, "lscpu -e=CPU,NODE  # then give each thread a cpubind or cpuset within one node");
            return;
        }
    }
    double remote = remote_share(examination, &used);
    if (remote > REMOTE_SHARE_MAX) {
        findings_add(findings, "NUMA", VERDICT_WARNING,
                     "%.0f%% of the node's memory is on NUMA nodes where it has no thread", remote * 100);
        cpu_set_t others = cpu_list_without(online, &used);
        findings_add_fix(findings, "sudo migratepages %d %s %s", node->pid, cpu_list_format(&others).text,
                         cpu_list_format(&used).text);
    } else {
        findings_add(findings, "NUMA", VERDICT_OK, "each thread stays on one NUMA node; in all, they use %s",
                     cpu_list_format(&used).text);
    }
}

static void check_numa(const struct examination *examination, struct findings *findings)
{
    cpu_set_t online = read_list(kernel_file_read("%s" NODE_DIRECTORY "/online", examination->root));
    if (CPU_COUNT(&online) <= 1) {
        findings_add(findings, "NUMA", VERDICT_OK, "one NUMA node, so all memory is local");
        return;
    }
    if (examination->node.is_local)
        check_placement(examination, &online, findings);
    else
        findings_add(findings, "NUMA", VERDICT_INFO,
                     "%d NUMA nodes: pin each thread, so that its memory stays local", CPU_COUNT(&online));

    struct kernel_file balancing = kernel_file_read("%s/proc/sys/kernel/numa_balancing", examination->root);
    if (*balancing.text && *balancing.text != '0') {
        findings_add(findings, "NUMA", VERDICT_WARNING,
                     "automatic balancing is on, and causes page faults to sample memory");
        findings_add_fix(findings, "sudo sysctl -w kernel.numa_balancing=0");
    }
}

void memory_tuning_diagnose(const struct examination *examination, struct findings *findings)
{
    check_huge_pages(examination, findings);
    check_numa(examination, findings);
}
