#include "compare/candidates.h"

#include "compare/phrase.h"
#include "config/layout.h"
#include "machine/cpu_deck.h"

/* How many threads there are of each type. Without tc or ldm threads, recv runs those blocks. */
struct shape {
    unsigned counts[BLOCK_MAIN];
};

static unsigned share(unsigned cpus, unsigned divisor)
{
    return MAX((cpus + divisor / 2) / divisor, 1);
}

/* `rest` gets the CPUs that the other types leave. */
static struct shape fill(unsigned cpus, enum block_type rest, struct shape shape)
{
    for (size_t type = 0; type < BLOCK_MAIN; type++)
        cpus -= shape.counts[type];
    shape.counts[rest] += cpus;
    return shape;
}

static struct shape three_stages(unsigned cpus)
{
    return fill(cpus, BLOCK_LDM,
                (struct shape){{[BLOCK_RECV] = share(cpus, 4), [BLOCK_TC] = share(cpus, 4)}});
}

static size_t list_shapes(struct shape shapes[CANDIDATES_MAX], unsigned cpus)
{
    size_t count = 0;
    /* A thread with all stages on every CPU. */
    shapes[count++] = (struct shape){{[BLOCK_RECV] = cpus}};
    /* One hand-over: recv and tc share a thread. */
    shapes[count++] = fill(cpus, BLOCK_LDM, (struct shape){{[BLOCK_RECV] = cpus / 2}});
    shapes[count++] = three_stages(cpus);
    if (cpus >= 6) {
        shapes[count++] = fill(
            cpus, BLOCK_LDM,
            (struct shape){
                {[BLOCK_RECV] = share(cpus, 6), [BLOCK_TC] = share(cpus, 6), [BLOCK_SEND] = share(cpus, 6)}});
        shapes[count++] = fill(
            cpus, BLOCK_QUERY,
            (struct shape){
                {[BLOCK_RECV] = share(cpus, 5), [BLOCK_TC] = share(cpus, 5), [BLOCK_LDM] = share(cpus, 4)}});
    }
    /* Shows whether the second half of the budget buys anything. */
    if (cpus >= 8)
        shapes[count++] = three_stages(cpus / 2);
    return count;
}

/* The ldms draw first, as in the automatic layout. */
static char *write_thread_config(const struct shape *shape, const struct machine *machine)
{
    struct cpu_deck deck;
    cpu_deck_init(&deck, machine);
    cpu_set_t ldm_cpus = cpu_deck_draw(&deck, shape->counts[BLOCK_LDM]);
    struct phrase phrase;
    FILE *out = phrase_open(&phrase);
    fputs(shape->counts[BLOCK_LDM] ? "main={count=0}" : "main={count=0},ldm={count=0}", out);
    for (enum block_type type = 0; type < BLOCK_MAIN; type++) {
        if (shape->counts[type] == 0)
            continue;
        cpu_set_t cpus = type == BLOCK_LDM ? ldm_cpus : cpu_deck_draw(&deck, shape->counts[type]);
        bool leaves_sending = shape->counts[BLOCK_SEND] && type != BLOCK_SEND;
        fprintf(out, ",%s={count=%u,cpubind=%s%s}", block_type_name(type), shape->counts[type],
                cpu_list_format(&cpus).text, leaves_sending ? ",nosend=1" : "");
    }
    return phrase_close(&phrase);
}

static void write_label(struct candidate *candidate, const struct shape *shape)
{
    size_t length = 0;
    for (enum block_type type = 0; type < BLOCK_MAIN; type++)
        if (shape->counts[type])
            length += (size_t)snprintf(candidate->label + length, sizeof candidate->label - length, "%s%c%u",
                                       length ? "-" : "", block_type_name(type)[0], shape->counts[type]);
}

size_t candidates_generate(struct candidate candidates[CANDIDATES_MAX], const struct machine *machine,
                           unsigned ldms_max)
{
    if (machine->usable_cpus < CANDIDATES_CPUS_MIN)
        return 0;
    struct shape shapes[CANDIDATES_MAX];
    size_t count = list_shapes(shapes, machine->usable_cpus);
    for (size_t i = 0; i < count; i++) {
        unsigned *ldms = &shapes[i].counts[shapes[i].counts[BLOCK_LDM] ? BLOCK_LDM : BLOCK_RECV];
        *ldms = MIN(*ldms, ldms_max);
        write_label(&candidates[i], &shapes[i]);
        candidates[i].thread_config = write_thread_config(&shapes[i], machine);
    }
    return count;
}
