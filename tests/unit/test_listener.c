#include <stdlib.h>

#include "base/memory.h"
#include "blocks/main/listener.h"
#include "unit_test.h"

enum { BLOCKS_MAX = 32, CONNECTIONS = 120 };

/* Only what listener_assign() looks at. */
struct stand_in {
    struct config config;
    struct pipeline pipeline;
    struct shape shape;
    struct network network;
    struct worker workers[BLOCKS_MAX];
    struct block blocks[BLOCK_MAIN][BLOCKS_MAX], *pointers[BLOCK_MAIN][BLOCKS_MAX];
    atomic_uint connection_counts[BLOCKS_MAX];
    unsigned turns[BLOCKS_MAX];
};

static int unknown_cpu(struct network *network, int socket)
{
    (void)network, (void)socket;
    return -1;
}

static struct stand_in *stand_in_for(const char *assignment)
{
    struct stand_in *node = memory_need_aligned(sizeof *node);
    struct machine machine = {.memory_bytes = GIB};
    struct failure failure;
    machine_pretend_topology(&machine, (struct topology){2, 16, 1});
    assert_true(config_build(&node->config, (const char *const[]){assignment, NULL}, &machine, &failure));
    for (size_t i = 0; i < node->config.layout.thread_count; i++) {
        node->workers[i].plan = &node->config.layout.threads[i];
        for (enum block_type type = 0; type < BLOCK_MAIN; type++) {
            node->shape.blocks[type] = node->pointers[type];
            if (!thread_plan_runs(node->workers[i].plan, type))
                continue;
            unsigned index = node->shape.counts[type]++;
            node->blocks[type][index] = (struct block){.index = index, .home = &node->workers[i]};
            node->pointers[type][index] = &node->blocks[type][index];
        }
    }
    node->shape.connection_counts = node->connection_counts;
    node->shape.turns = node->turns;
    node->network.incoming_cpu = unknown_cpu;
    node->pipeline.shape = &node->shape;
    node->pipeline.outside.network = &node->network;
    return node;
}

/* Every tc must get its share. Returns how many connections change their NUMA node between recv and tc or
 * send. */
static unsigned count_crossings(const char *assignment)
{
    struct stand_in *node = stand_in_for(assignment);
    unsigned crossings = 0, of_tc[BLOCKS_MAX] = {0};
    for (unsigned id = 1; id <= CONNECTIONS; id++) {
        struct connection connection = {.id = id};
        listener_assign(&node->pipeline, &connection);
        int numa_node = connection.recv->home->plan->numa_node;
        crossings += connection.tc->home->plan->numa_node != numa_node ||
                     connection.send->home->plan->numa_node != numa_node;
        of_tc[connection.tc->index]++;
    }
    for (unsigned i = 0; i < node->shape.counts[BLOCK_TC]; i++)
        assert_int_equal(of_tc[i], CONNECTIONS / node->shape.counts[BLOCK_TC]);
    config_free(&node->config);
    free(node);
    return crossings;
}

static void a_connection_stays_on_one_numa_node_if_that_leaves_no_thread_idle(void **state)
{
    (void)state;
    assert_int_equal(count_crossings("ThreadConfig=automatic"), 0);
    assert_int_equal(
        count_crossings("ThreadConfig=recv={cpubind=0},recv={cpubind=16},tc={count=4,cpubind=1-2,17-18}"), 0);
    assert_int_equal(count_crossings("ThreadConfig=recv={cpubind=0},tc={count=2,cpubind=1,17}"),
                     CONNECTIONS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_connection_stays_on_one_numa_node_if_that_leaves_no_thread_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
