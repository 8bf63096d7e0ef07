/* Usage: reconnecting_client SCENARIO PORT [CA_FILE USER PASSWORD]
 * For test_reconnection.py. It prints what it wants done to the node, and goes on after a line of input. */
#include <baton/scan.h>

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, PATIENCE_MS = 60000 };

#define EXPECT(actual, wanted) expect((long)(actual), (long)(wanted), __LINE__)
#define OK(actual) EXPECT(actual, BATON_OK)

static void expect(long actual, long wanted, int line)
{
    if (actual == wanted)
        return;
    fprintf(stderr, "line %d: %ld in place of %ld\n", line, actual, wanted);
    _Exit(1);
}

static void ask(const char *action)
{
    puts(action);
    fflush(stdout);
    EXPECT(getchar(), '\n');
}

static int put(baton_connection *node, const char *key)
{
    return baton_put(node, key, strlen(key), "1", 1);
}

static int get(baton_connection *node, const char *key)
{
    return baton_get(node, key, strlen(key), NULL, NULL);
}

static int define_write(baton_connection *node, baton_transaction *transaction, const char *key)
{
    return baton_write(node, transaction, key, strlen(key), "1", 1, NULL, NULL);
}

static void keep_status(const baton_result *result, void *status)
{
    *(int *)status = result->status;
}

static void idle(baton_connection *node)
{
    baton_transaction *transaction = NULL;
    OK(put(node, "before"));
    OK(baton_begin(node, &transaction));
    OK(baton_rollback(transaction, NULL, NULL));
    ask("restart");
    OK(get(node, "before"));
    EXPECT(baton_reconnections(node), 1);
}

static void down(baton_connection *node)
{
    ask("stop");
    EXPECT(put(node, "refused"), BATON_UNREACHABLE);
    EXPECT(strstr(baton_error(node), "can't connect") != NULL, true);
    ask("restart");
    EXPECT(get(node, "refused"), BATON_NO_SUCH_ROW);
    OK(baton_state(node));
}

static void write_again(const baton_result *result, void *node)
{
    EXPECT(result->status, BATON_CONNECTION_LOST);
    EXPECT(define_write(node, NULL, "again"), BATON_CONNECTION_LOST);
}

static void pending(baton_connection *node)
{
    baton_connection *other = NULL;
    int status = BATON_OK;
    OK(baton_share(&other, node));
    ask("freeze");
    OK(baton_write(node, NULL, "sent", 4, "1", 1, write_again, node));
    OK(baton_send(node));
    OK(baton_write(other, NULL, "unsent", 6, "1", 1, keep_status, &status));
    ask("crash");
    EXPECT(baton_poll(node, BATON_ALL, PATIENCE_MS), BATON_CONNECTION_LOST);
    EXPECT(get(node, "sent"), BATON_NO_SUCH_ROW);
    EXPECT(baton_poll(other, BATON_ALL, PATIENCE_MS), BATON_CONNECTION_LOST);
    EXPECT(status, BATON_CONNECTION_LOST);
    EXPECT(get(other, "unsent"), BATON_NO_SUCH_ROW);
    EXPECT(get(other, "again"), BATON_NO_SUCH_ROW);
    EXPECT(baton_descriptor(other), baton_descriptor(node));
    EXPECT(baton_reconnections(other), 1);
    baton_close(other);
}

static void transactions(baton_connection *node)
{
    baton_transaction *begun = NULL, *unused = NULL;
    OK(baton_begin(node, &begun));
    OK(baton_begin(node, &unused));
    baton_ignore_errors(begun, true);
    OK(baton_await(node, define_write(node, begun, "first")));
    ask("restart");
    OK(baton_await(node, define_write(node, unused, "other")));
    EXPECT(define_write(node, begun, "second"), BATON_CONNECTION_LOST);
    EXPECT(baton_commit(begun, NULL, NULL), BATON_CONNECTION_LOST);
    OK(baton_await(node, baton_commit(unused, NULL, NULL)));
    EXPECT(get(node, "first"), BATON_NO_SUCH_ROW);
    EXPECT(get(node, "second"), BATON_NO_SUCH_ROW);
    OK(get(node, "other"));
}

static baton_scan *start_scan(baton_connection *node, const baton_table *table)
{
    baton_scan *scan = baton_scan_new(node, table, NULL);
    baton_scan_batch_rows(scan, 1);
    OK(baton_scan_next(scan, &(baton_value){0}));
    return scan;
}

static void scans(baton_connection *node)
{
    enum { ROWS = 10 };
    baton_table *table = baton_table_new("numbers", 0);
    baton_table_add_column(table, "id", BATON_TYPE_INT32, 0, BATON_COLUMN_KEY);
    OK(baton_table_create(node, table));
    for (int i = 0; i < ROWS; i++) {
        baton_value row = baton_int(i);
        OK(baton_await(node, baton_row_write(node, NULL, table, &row, NULL, NULL)));
    }
    baton_scan *lost = start_scan(node, table);
    ask("restart");
    baton_scan *scan = start_scan(node, table);
    EXPECT(baton_scan_next(lost, &(baton_value){0}), BATON_CONNECTION_LOST);
    baton_scan_close(lost);
    for (int i = 1; i < ROWS; i++)
        OK(baton_scan_next(scan, &(baton_value){0}));
    baton_scan_close(scan);
    baton_table_free(table);
}

static void loop(baton_connection *node)
{
    int status = -1, lost_descriptor = baton_descriptor(node);
    ask("restart");
    EXPECT(poll(&(struct pollfd){lost_descriptor, baton_events(node), 0}, 1, PATIENCE_MS), 1);
    EXPECT(baton_process(node), BATON_CONNECTION_LOST);
    OK(baton_reconnect(node));
    EXPECT(baton_descriptor(node) == lost_descriptor, false);
    OK(baton_write(node, NULL, "key", 3, "1", 1, keep_status, &status));
    OK(baton_send(node));
    while (baton_pending(node) > 0) {
        poll(&(struct pollfd){baton_descriptor(node), baton_events(node), 0}, 1, PATIENCE_MS);
        OK(baton_process(node));
    }
    OK(status);
}

struct worker {
    pthread_t thread;
    baton_connection *node;
    atomic_bool *has_restarted;
};

/* An insert that was sent twice would find its own row. */
static void *insert_rows(void *context)
{
    struct worker *worker = context;
    for (uintptr_t key[] = {(uintptr_t)worker, 0};; key[1]++) {
        bool is_last = *worker->has_restarted;
        int status =
            baton_await(worker->node, baton_insert(worker->node, NULL, key, sizeof key, "", 0, NULL, NULL));
        EXPECT(status == BATON_OK || baton_status_class_of(status) != BATON_CLASS_PERMANENT, true);
        if (is_last && status == BATON_OK)
            return NULL;
    }
}

static void threads(baton_connection *node)
{
    atomic_bool has_restarted = false;
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].has_restarted = &has_restarted;
        OK(baton_share(&workers[i].node, node));
        OK(pthread_create(&workers[i].thread, NULL, insert_rows, &workers[i]));
    }
    ask("crash");
    ask("crash");
    has_restarted = true;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        baton_close(workers[i].node);
    }
}

static void patient(baton_connection *node)
{
    OK(put(node, "before"));
    ask("stop");
    puts("restart");
    fflush(stdout);
    OK(get(node, "before"));
    EXPECT(getchar(), '\n');
}

static void loading(baton_connection *node)
{
    OK(put(node, "before"));
    ask("hold");
    baton_set_timeout(node, 100);
    EXPECT(put(node, "early") == BATON_OK, false);
    baton_set_timeout(node, PATIENCE_MS);
    puts("release");
    fflush(stdout);
    OK(get(node, "before"));
    EXPECT(getchar(), '\n');
    EXPECT(get(node, "early"), BATON_NO_SUCH_ROW);
}

static void off(baton_connection *node)
{
    ask("restart");
    EXPECT(put(node, "key"), BATON_CONNECTION_LOST);
    EXPECT(baton_reconnect(node), BATON_CONNECTION_LOST);
    EXPECT(put(node, "key"), BATON_CONNECTION_LOST);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(baton_connection *node);
    } scenarios[] = {
        {"idle", idle},       {"down", down}, {"pending", pending}, {"transactions", transactions},
        {"scans", scans},     {"loop", loop}, {"threads", threads}, {"patient", patient},
        {"loading", loading}, {"off", off}};
    for (size_t i = 0; argc >= 3 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) != 0)
            continue;
        baton_options options = {.size = sizeof options,
                                 .port = (int)strtol(argv[2], NULL, 10),
                                 .timeout_ms = PATIENCE_MS,
                                 .reconnect = scenarios[i].run != off,
                                 .reconnect_wait_ms = scenarios[i].run == patient ? PATIENCE_MS : 0};
        if (argc == 6) {
            options.tls_ca_file = argv[3];
            options.user = argv[4];
            options.password = argv[5];
        }
        baton_connection *node = NULL;
        OK(baton_connect_with(&node, &options));
        for (int j = 3; j < argc; j++)
            argv[j][0] = '?'; /* the options need not outlive the call */
        scenarios[i].run(node);
        return baton_close(node);
    }
    return 2;
}
