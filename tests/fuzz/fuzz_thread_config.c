/* Any string is refused with a reason, or gives a complete layout, whose spelled-out form gives it again. */
#include <stdlib.h>

#include "config/layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_same_thread(const struct thread_plan *a, const struct thread_plan *b)
{
    require(strcmp(a->name, b->name) == 0 && a->blocks == b->blocks && CPU_EQUAL(&a->cpus, &b->cpus));
    require(a->is_realtime == b->is_realtime && a->nosend == b->nosend && a->spin_us == b->spin_us);
    require(a->has_nice == b->has_nice && a->nice == b->nice && a->shares_cpu == b->shares_cpu);
}

static void check_layout(const struct layout *layout, const struct settings *settings,
                         const struct machine *machine)
{
    for (enum block_type type = 0; type <= BLOCK_IO; type++)
        require(type == BLOCK_QUERY || type == BLOCK_LOG || layout_count(layout, type) > 0);
    require(layout_count(layout, BLOCK_MAIN) == 1);

    struct layout again;
    struct failure failure;
    require(layout_plan(&again, layout->thread_config, settings, machine, &failure));
    require(again.thread_count == layout->thread_count);
    for (size_t i = 0; i < layout->thread_count; i++)
        require_same_thread(&layout->threads[i], &again.threads[i]);
    require_same_thread(&layout->io, &again.io);
    require_same_thread(&layout->watchdog, &again.watchdog);
    layout_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct machine machine = {0};
    machine_pretend(&machine, 16);
    struct settings settings;
    settings_init(&settings);
    settings.realtime_scheduler = size % 2;
    if (size % 3 == 0)
        settings.execute_cpus = machine.cpus;

    char *text = strndup((const char *)data, size);
    struct layout layout;
    struct failure failure = {""};
    if (layout_plan(&layout, text, &settings, &machine, &failure)) {
        check_layout(&layout, &settings, &machine);
        layout_free(&layout);
    } else {
        require(strlen(failure.message) > strlen("ThreadConfig: "));
    }
    free(text);
    settings_free(&settings);
    return 0;
}
