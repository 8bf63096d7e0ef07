#include "config/spinning.h"

/* The outcome of giving each thread one of the CPUs that it may use. A CPU is `crowded` if a thread that
 * found none free may run on it. */
struct seating {
    cpu_set_t taken, crowded;
    size_t unseated; /* threads that found all of their CPUs taken */
};

static const cpu_set_t *cpus_of(const struct thread_plan *thread, const struct machine *machine)
{
    return thread->is_pinned ? &thread->cpus : &machine->cpus;
}

/* 0 for a thread that is bound to one CPU, 1 for one with a set, 2 for one that may run anywhere. */
static int freedom_of(const struct thread_plan *thread)
{
    return thread->is_pinned ? CPU_COUNT(&thread->cpus) > 1 : 2;
}

static void seat(struct seating *seating, const cpu_set_t *allowed)
{
    cpu_set_t vacant = cpu_list_without(allowed, &seating->taken);
    int cpu = cpu_list_next(&vacant, 0);
    if (cpu >= 0) {
        CPU_SET(cpu, &seating->taken);
    } else {
        CPU_OR(&seating->crowded, &seating->crowded, allowed);
        seating->unseated++;
    }
}

/* The least free threads choose first, as the kernel would end up placing them. */
static struct seating seat_all(const struct layout *layout, bool with_io, const struct machine *machine)
{
    struct seating seating = {0};
    for (int freedom = 0; freedom <= 2; freedom++) {
        for (size_t i = 0; i < layout->thread_count + with_io; i++) {
            const struct thread_plan *thread = i < layout->thread_count ? &layout->threads[i] : &layout->io;
            if (freedom_of(thread) == freedom)
                seat(&seating, cpus_of(thread, machine));
        }
    }
    return seating;
}

/* How well suited a thread is to stop spinning, so that io can use its CPU; 0 if io can't run there. The
 * merits are in the order of their weight. */
static unsigned fitness_as_host(const struct thread_plan *thread, const cpu_set_t *io_cpus,
                                const struct machine *machine)
{
    const cpu_set_t *cpus = cpus_of(thread, machine);
    cpu_set_t elsewhere = cpu_list_without(cpus, io_cpus);
    if (CPU_EQUAL(&elsewhere, cpus))
        return 0;
    const bool merits[] = {CPU_COUNT(&elsewhere) == 0, thread->never_spins || thread->spin_us == 0,
                           thread->spin_us == SPIN_ADAPTIVE, thread_plan_runs(thread, BLOCK_MAIN)};
    unsigned fitness = 1;
    for (size_t i = 0; i < COUNT_OF(merits); i++)
        fitness = fitness << 1 | merits[i];
    return fitness;
}

/* io mostly waits for the disk, so one CPU that falls idle is enough for it. */
static void make_room_for_io(struct layout *layout, const struct machine *machine)
{
    struct thread_plan *host = NULL;
    unsigned best = 0;
    for (size_t i = 0; i < layout->thread_count; i++) {
        unsigned fitness = fitness_as_host(&layout->threads[i], cpus_of(&layout->io, machine), machine);
        if (fitness > best) {
            host = &layout->threads[i];
            best = fitness;
        }
    }
    if (host && !host->never_spins)
        host->never_spins = "io needs its CPU";
}

void spinning_plan(struct layout *layout, const struct settings *settings, const struct machine *machine)
{
    struct seating seating = seat_all(layout, false, machine);
    for (size_t i = 0; i < layout->thread_count; i++) {
        struct thread_plan *thread = &layout->threads[i];
        cpu_set_t quiet = cpu_list_without(cpus_of(thread, machine), &seating.crowded);
        thread->shares_cpu = !CPU_COUNT(&quiet);
        if (machine->has_cpu_quota)
            thread->never_spins = "the process has a CPU quota";
        else if (thread->shares_cpu)
            thread->never_spins = "it shares its CPU";
    }
    if (settings->durability != DURABILITY_NONE &&
        seat_all(layout, true, machine).unseated > seating.unseated)
        make_room_for_io(layout, machine);
    layout->io.never_spins = "it waits for the disk";
}
