#include "machine/cgroup.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "machine/kernel_file.h"

/* A line of /proc/self/mountinfo. */
struct mount {
    char subtree[PATH_MAX], point[PATH_MAX], type[16], options[256];
};

static bool parse_mount(struct mount *mount, const char *line)
{
    const char *tail = strstr(line, " - ");
    return tail && sscanf(line, "%*s %*s %*s %4095s %4095s", mount->subtree, mount->point) == 2 &&
           sscanf(tail, " - %15s %*s %255s", mount->type, mount->options) == 2;
}

static bool list_has(const char *list, const char *item)
{
    for (;;) {
        size_t length = strcspn(list, ",");
        if (text_is(list, length, item))
            return true;
        if (!list[length])
            return false;
        list += length + 1;
    }
}

/* Lines of /proc/PID/cgroup are "ID:CONTROLLERS:PATH"; v2's controller is "". */
static const char *find_group(struct kernel_file *groups, const char *controller)
{
    char *rest = groups->text;
    for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && list_has(controllers, controller))
            return line;
    }
    return NULL;
}

static double read_quota(const char *directory, bool is_v2)
{
    struct kernel_file quota = kernel_file_read("%s/%s", directory, is_v2 ? "cpu.max" : "cpu.cfs_quota_us");
    struct kernel_file period = kernel_file_read("%s/cpu.cfs_period_us", directory);
    char *rest = NULL;
    double quota_us = strtod(quota.text, &rest);
    double period_us = strtod(is_v2 ? rest : period.text, NULL);
    return quota_us > 0 && period_us > 0 ? quota_us / period_us : 0;
}

static void apply_group(struct cgroup_limits *limits, const char *directory, bool is_v2)
{
    static const char *const memory_files[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    for (size_t i = 0; i < COUNT_OF(memory_files); i++) {
        struct kernel_file file = kernel_file_read("%s/%s", directory, memory_files[i]);
        uint64_t bytes = 0;
        if (kernel_file_number(&file, "", &bytes))
            limits->memory_bytes = MIN(limits->memory_bytes, bytes);
    }

    double quota = read_quota(directory, is_v2);
    if (quota > 0 && (limits->cpu_quota == 0 || quota < limits->cpu_quota)) {
        limits->cpu_quota = quota;
        limits->is_v2 = is_v2;
        snprintf(limits->quota_directory, sizeof limits->quota_directory, "%s", directory);
        struct kernel_file counters = kernel_file_read("%s/cpu.stat", directory);
        kernel_file_number(&counters, "nr_periods", &limits->periods);
        kernel_file_number(&counters, "nr_throttled", &limits->throttled_periods);
    }
}

/* A container's mount shows only a subtree, so that part of the group's path is left out. */
static const char *below_subtree(const char *group, const char *subtree)
{
    size_t length = strcmp(subtree, "/") == 0 ? 0 : strlen(subtree);
    bool is_inside = strncmp(group, subtree, length) == 0 && group[length] == '/' && group[length + 1];
    return is_inside ? group + length : "";
}

static void apply_hierarchy(struct cgroup_limits *limits, const char *root, struct kernel_file groups,
                            const struct mount *mount, const char *controller)
{
    const char *group = find_group(&groups, controller);
    if (!group)
        return;
    char *directory = text_format("%s%s%s", root, mount->point, below_subtree(group, mount->subtree));
    char *below_mount = directory + strlen(root) + strlen(mount->point);
    for (char *end = strchr(below_mount, '\0'); end; end = strrchr(below_mount, '/')) {
        *end = '\0';
        apply_group(limits, directory, !*controller);
    }
    free(directory);
}

static void apply_mount(struct cgroup_limits *limits, const char *root, const struct kernel_file *groups,
                        const struct mount *mount)
{
    static const char *const v1_controllers[] = {"cpu", "memory"};
    if (strcmp(mount->type, "cgroup2") == 0)
        apply_hierarchy(limits, root, *groups, mount, "");
    for (size_t i = 0; i < COUNT_OF(v1_controllers); i++) {
        if (strcmp(mount->type, "cgroup") == 0 && list_has(mount->options, v1_controllers[i]))
            apply_hierarchy(limits, root, *groups, mount, v1_controllers[i]);
    }
}

void cgroup_read_limits(struct cgroup_limits *limits, const char *root, const char *process)
{
    *limits = (struct cgroup_limits){.memory_bytes = UINT64_MAX};
    struct kernel_file groups = kernel_file_read("%s/proc/%s/cgroup", root, process);
    char *path = text_format("%s/proc/self/mountinfo", root);
    FILE *mounts = fopen(path, "re");
    free(path);
    if (!mounts)
        return;

    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, mounts) > 0) {
        struct mount mount;
        if (parse_mount(&mount, line))
            apply_mount(limits, root, &groups, &mount);
    }
    free(line);
    fclose(mounts);
}
