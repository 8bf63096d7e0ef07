#include "machine/cpu_list.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"

static bool parse_cpu(const char **cursor, unsigned *cpu, struct failure *failure)
{
    *cursor = text_skip_blanks(*cursor);
    if (!isdigit((unsigned char)**cursor))
        return failure_set(failure, "a CPU number is missing; a CPU list looks like 0-3,8");
    char *end = NULL;
    unsigned long long number = strtoull(*cursor, &end, 10);
    if (number >= CPU_LIST_CPUS_MAX)
        return failure_set(failure, "CPU %.*s is too high; baton uses CPUs 0-%d", (int)MIN(end - *cursor, 24),
                           *cursor, CPU_LIST_CPUS_MAX - 1);
    *cpu = (unsigned)number;
    *cursor = text_skip_blanks(end);
    return true;
}

static bool parse_range(cpu_set_t *cpus, const char **cursor, struct failure *failure)
{
    unsigned first = 0;
    if (!parse_cpu(cursor, &first, failure))
        return false;
    unsigned last = first;
    if (**cursor == '-') {
        ++*cursor;
        if (!parse_cpu(cursor, &last, failure))
            return false;
    }
    for (unsigned cpu = MIN(first, last); cpu <= MAX(first, last); cpu++)
        CPU_SET(cpu, cpus);
    return true;
}

bool cpu_list_parse_prefix(cpu_set_t *cpus, const char **cursor, struct failure *failure)
{
    CPU_ZERO(cpus);
    while (parse_range(cpus, cursor, failure)) {
        if (**cursor != ',' || isalpha((unsigned char)*text_skip_blanks(*cursor + 1)))
            return true;
        ++*cursor;
    }
    return false;
}

bool cpu_list_parse(cpu_set_t *cpus, const char *text, struct failure *failure)
{
    if (!cpu_list_parse_prefix(cpus, &text, failure))
        return false;
    return !*text ||
           failure_set(failure, "\"%.24s\" is not part of a CPU list, which looks like 0-3,8", text);
}

struct cpu_list_text cpu_list_format(const cpu_set_t *cpus)
{
    struct cpu_list_text list = {""};
    size_t length = 0;
    for (int first = cpu_list_next(cpus, 0); first >= 0;) {
        int last = first;
        while (CPU_ISSET(last + 1, cpus))
            last++;
        length +=
            (size_t)snprintf(list.text + length, sizeof list.text - length, "%s%d", length ? "," : "", first);
        if (last > first)
            length += (size_t)snprintf(list.text + length, sizeof list.text - length, "-%d", last);
        first = cpu_list_next(cpus, last + 1);
    }
    return list;
}

int cpu_list_next(const cpu_set_t *cpus, int from)
{
    for (int cpu = from; cpu < CPU_LIST_CPUS_MAX; cpu++) {
        if (CPU_ISSET(cpu, cpus))
            return cpu;
    }
    return -1;
}

cpu_set_t cpu_list_of(int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    return cpus;
}

cpu_set_t cpu_list_without(const cpu_set_t *cpus, const cpu_set_t *removed)
{
    cpu_set_t common, rest;
    CPU_AND(&common, cpus, removed);
    CPU_XOR(&rest, cpus, &common);
    return rest;
}
