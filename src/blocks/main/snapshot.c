#include "blocks/main/snapshot.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "blocks/main/durable.h"
#include "blocks/main/main_block.h"
#include "machine/process_usage.h"

static void forget_thread(struct thread_snapshot *thread)
{
    for (size_t event = 0; thread->tid && event < HARDWARE_EVENT_COUNT; event++)
        if (thread->hardware_counters[event] >= 0)
            close(thread->hardware_counters[event]);
    *thread = (struct thread_snapshot){0};
}

/* Hardware counters make context switches dearer, so a node that nobody asks for figures never opens them. */
static void follow_thread(struct thread_snapshot *thread, pid_t tid)
{
    forget_thread(thread);
    thread->tid = tid;
    for (size_t event = 0; tid && event < HARDWARE_EVENT_COUNT; event++)
        thread->hardware_counters[event] = thread_usage_open_counter(tid, event);
}

static uint64_t hardware_count(const struct thread_snapshot *thread, enum hardware_event event)
{
    uint64_t count;
    bool is_counted = thread->tid && thread_usage_read_counter(thread->hardware_counters[event], &count);
    return is_counted ? count : FIGURE_UNAVAILABLE;
}

static union thread_figures read_thread(const struct thread_snapshot *thread, const struct worker *worker,
                                        uint64_t now_ns)
{
    const struct worker_counters *counters = &worker->counters;
    struct thread_usage usage = thread->tid ? thread_usage_read(thread->tid) : (struct thread_usage){0};
    uint64_t cpu_ns = thread->tid ? clock_read_ns(atomic_load(&worker->cpu_clock)) : 0;
    uint64_t spin_ns = MIN(counter_get(&counters->spin_ns), cpu_ns);
    uint64_t slept_ns = counter_get(&counters->sleep_ns);
    uint64_t asleep_since_ns = counter_get(&counters->asleep_since_ns);

    return (union thread_figures){
        .cpu_ns = cpu_ns,
        .busy_ns = cpu_ns - spin_ns,
        .spin_ns = spin_ns,
        .sleep_ns = slept_ns + (asleep_since_ns ? now_ns - MIN(asleep_since_ns, now_ns) : 0),
        .run_delay_ns = usage.run_delay_ns,
        .signals = counter_get(&counters->signals),
        .flushes = counter_get(&counters->flushes),
        .sends = counter_get(&counters->sends),
        .wakeups = counter_get(&counters->wakeups),
        .syscalls = counter_get(&counters->syscalls),
        .context_switches = usage.context_switches,
        .page_faults = usage.page_faults,
        .instructions = hardware_count(thread, HARDWARE_INSTRUCTIONS),
        .cycles = hardware_count(thread, HARDWARE_CYCLES),
        .cache_misses = hardware_count(thread, HARDWARE_CACHE_MISSES),
    };
}

static void add_block(struct thread_snapshot *thread, const struct block *block, bool is_asleep)
{
    require(thread->block_count < COUNT_OF(thread->blocks));
    thread->blocks[thread->block_count++] = (struct block_snapshot){
        .type = block->class->type,
        .figures = {.signals = counter_get(&block->counters.signals),
                    .batches = counter_get(&block->counters.batches),
                    .busy_ns = counter_get(&block->counters.busy_ns),
                    .queue_depth = is_asleep ? 0 : counter_get(&block->counters.queue_depth)},
    };
}

static void take_thread(struct thread_snapshot *thread, const struct worker *worker, uint64_t now_ns)
{
    pid_t tid = atomic_load(&worker->tid);
    if (tid != thread->tid)
        follow_thread(thread, tid);
    thread->plan = worker->plan;

    /* A difference of two clocks can wobble, and /proc can't be read while descriptors are short. */
    union thread_figures figures = read_thread(thread, worker, now_ns);
    for (size_t i = 0; i < COUNT_OF(figures.values); i++)
        thread->figures.values[i] =
            tid ? MAX(thread->figures.values[i], figures.values[i]) : figures.values[i];

    bool is_asleep = counter_get(&worker->counters.asleep_since_ns) != 0;
    thread->block_count = 0;
    for (size_t i = 0; i < worker->block_count; i++)
        add_block(thread, worker->blocks[i], is_asleep);
    for (size_t i = 0; i < worker->crew->floating_count; i++)
        if (worker->crew->floating[i]->home == worker)
            add_block(thread, worker->crew->floating[i], is_asleep);
}

static void take_threads(struct snapshot *snapshot, const struct pipeline *pipeline, uint64_t now_ns)
{
    const struct crew *crew = &pipeline->shape->crew;
    struct worker *const lasting[] = {pipeline->lasting.io_worker, pipeline->lasting.rep_worker};
    size_t count = crew->worker_count;
    for (size_t i = 0; i < COUNT_OF(lasting) && lasting[i]; i++)
        count++;
    if (count != snapshot->thread_count) {
        snapshot_destroy(snapshot);
        snapshot->threads = memory_need(count * sizeof *snapshot->threads);
        snapshot->thread_count = count;
    }
    for (size_t i = 0; i < count; i++)
        take_thread(&snapshot->threads[i],
                    i < crew->worker_count ? crew->workers[i] : lasting[i - crew->worker_count], now_ns);
}

static union node_figures read_node(const struct snapshot *snapshot, const struct pipeline *pipeline,
                                    uint64_t now_ns)
{
    const struct tally *tally = &snapshot->tally;
    union node_figures node = {
        .uptime_ns = now_ns - pipeline->started_ns,
        .ops = counter_get(&tally->operations),
        .ldm_reads = counter_get(&tally->ldm_reads),
        .query_reads = counter_get(&tally->query_reads),
        .syscalls = pipeline->past.syscalls,
        .reshapes = pipeline->past.reshapes,
        .memory_used = store_used_bytes(&pipeline->store),
        .memory_limit = pipeline->store.memory.limit,
        .evicts = eviction_is_on(&pipeline->store.eviction),
        .memory_resident = process_usage_read().resident_bytes,
        .requests = counter_get(&tally->requests),
        .hits = counter_get(&tally->hits),
        .misses = counter_get(&tally->misses),
        .expired = counter_get(&tally->expired),
        .evicted = counter_get(&tally->evicted),
        .commits = counter_get(&tally->commits),
        .aborts = counter_get(&tally->aborts),
        .lock_waits = counter_get(&tally->lock_waits),
        .received_bytes = counter_get(&tally->received_bytes),
        .sent_bytes = counter_get(&tally->sent_bytes),
        .rejected_clients = counter_get(&tally->rejected_connections),
        .blocked_clients = atomic_load(&pipeline->admission.blocked_clients),
        .input_memory = quota_used(&pipeline->buffers.input),
        .output_memory = quota_used(&pipeline->buffers.output),
        .connections = atomic_load(&pipeline->admission.connection_count),
        .max_clients = pipeline->admission.max_clients,
        .open_transactions = atomic_load(&pipeline->admission.open_transactions),
        .open_scans = atomic_load(&pipeline->admission.open_scans),
        .partitions = pipeline->store.partition_count,
        .responsiveness = pipeline->shape->responsiveness,
    };
    for (size_t i = 0; i < snapshot->thread_count; i++)
        node.syscalls += snapshot->threads[i].figures.syscalls;
    return node;
}

static union durability_figures read_durability(const struct pipeline *pipeline)
{
    union durability_figures figures = {.recovery_progress = PER_MILLE};
    if (pipeline_is_durable(pipeline))
        figures = durable_figures(main_block_of(pipeline->lasting.main)->durable);
    figures.background_share = atomic_load(&pipeline->background_per_mille);
    return figures;
}

static union table_figures read_table(const struct store *store, uint32_t table)
{
    union table_figures figures = {0};
    for (unsigned i = 0; i < store->partition_count; i++) {
        const struct table_size *size = &store->partitions[i]->table_sizes[table % TABLE_SLOTS];
        figures.rows += counter_get(&size->rows);
        figures.bytes += counter_get(&size->row_bytes) + counter_get(&size->index_bytes);
    }
    return figures;
}

/* The entries of a unique index count as its table's memory, and as no rows. */
static union table_figures read_table_with_entries(const struct store *store, const struct schema *schema)
{
    union table_figures figures = read_table(store, schema->table.id);
    for (size_t i = 0; i < schema->table.index_count; i++) {
        if (index_is_unique(&schema->indexes[i]))
            figures.bytes += read_table(store, schema->indexes[i].id).bytes;
    }
    return figures;
}

/* The databases' memory is what the tables leave, so that their writes need count nothing. */
static void take_tables(struct snapshot *snapshot, const struct pipeline *pipeline)
{
    const struct dictionary *dictionary = &main_block_of(pipeline->lasting.main)->definitions.dictionary;
    union table_figures kv = {.bytes = snapshot->node.memory_used};
    for (unsigned i = 0; i < pipeline->store.partition_count; i++)
        kv.rows += partition_key_count(pipeline->store.partitions[i]);
    snapshot->node.rows = kv.rows;
    for (size_t i = 0; i < dictionary->count; i++) {
        const struct schema *schema = dictionary->schemas[i];
        snapshot->tables[1 + i] =
            (struct table_snapshot){schema->table.name, read_table_with_entries(&pipeline->store, schema)};
        kv.bytes -= MIN(kv.bytes, snapshot->tables[1 + i].figures.bytes);
        snapshot->node.rows += snapshot->tables[1 + i].figures.rows;
    }
    snapshot->tables[0] = (struct table_snapshot){"kv", kv};
    snapshot->table_count = 1 + dictionary->count;
}

static union group_figures read_group(const struct pipeline *pipeline)
{
    struct membership *membership = pipeline->membership;
    const struct sharding *sharding = pipeline->sharding;
    struct group_view view;
    membership_look(membership, &view);
    return (union group_figures){
        .primary = membership_serves_as_primary(membership),
        .term = view.term,
        .members = view.member_count,
        .slots = sharding ? counter_get(&sharding->slot_count) : FIGURE_UNAVAILABLE,
        .hidden_keys = sharding ? store_count_keys(&pipeline->store, 0).hidden : FIGURE_UNAVAILABLE,
        .moves_done = sharding ? counter_get(&sharding->moves_done) : FIGURE_UNAVAILABLE,
        .moves_undone = sharding ? counter_get(&sharding->moves_undone) : FIGURE_UNAVAILABLE,
        .in_sync = group_view_count_in_sync(&view),
        .lag_epochs = view.lag_epochs,
        .lag_ns = view.lag_ns,
        .takeovers = view.takeovers,
        .arbiter_up = view.is_arbiter_well};
}

void snapshot_take(struct snapshot *snapshot, const struct pipeline *pipeline, uint64_t now_ns)
{
    take_threads(snapshot, pipeline, now_ns);
    snapshot->layout = &pipeline->shape->layout;
    snapshot->machine = &pipeline->config->machine;
    snapshot->is_ready = !pipeline_is_loading(pipeline);
    snapshot->durability_mode = settings_find("Durability")->choices[pipeline->settings->durability];
    tallies_sum(&pipeline->tallies, &snapshot->tally);
    snapshot->node = read_node(snapshot, pipeline, now_ns);
    snapshot->durability = read_durability(pipeline);
    snapshot->is_in_group = pipeline->membership;
    if (snapshot->is_in_group)
        snapshot->group = read_group(pipeline);
    take_tables(snapshot, pipeline);
}

void snapshot_destroy(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->thread_count; i++)
        forget_thread(&snapshot->threads[i]);
    free(snapshot->threads);
    *snapshot = (struct snapshot){0};
}
