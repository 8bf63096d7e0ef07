/* A whole node, without files, takes any bytes on four sockets through its real front ends and handlers. It
 * never stops, and once the clients have gone, every socket is closed and nothing is left open.
 *
 * The first byte picks the layout. The rest is messages, each "~~", a byte of `enum control`, and its bytes.
 * Sockets 0 and 1 have already said the native HELLO. */
#include "base/random.h"
#include "blocks/main/main_block.h"
#include "node/assembly.h"
#include "node/reconfigure.h"
#include "node/shape.h"
#include "scripted_network.h"

enum control {
    CONTROL_SOCKET = 3,
    CONTROL_AS_FRAME = 4, /* its length is put right, and its table counts from the node's first */
    CONTROL_WITH_NEXT = 8,
    CONTROL_TIME_PASSES = 16,
    CONTROL_DOES_NOT_READ = 32,
    CONTROL_HANGS_UP = 128,
};

enum { NATIVE_SOCKETS = 2, CPUS = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct pipeline *pipeline;
static uint32_t first_table;
static uint64_t now_ns;
static struct {
    bool is_wanted;
    const char *layout;
    int responsiveness;
} reshape;

static struct reconfigure reconfigure;

static uint64_t monotonic_ns(struct time_source *source)
{
    (void)source;
    return now_ns += NS_PER_US;
}

static int64_t unix_ms(struct time_source *source)
{
    (void)source;
    return (int64_t)(now_ns / NS_PER_MS);
}

static int64_t unix_us(struct time_source *source)
{
    return unix_ms(source) * 1000;
}

/* No reader holds a row between two turns, and all turns are on this thread. */
static void end_grace_at_once(struct grace_periods *periods, atomic_bool *has_ended)
{
    (void)periods;
    atomic_store(has_ended, true);
}

static void await_grace(struct grace_periods *periods, const atomic_bool *has_ended)
{
    (void)periods;
    require(atomic_load(has_ended));
}

static void want_reshape(struct reshaper *reshaper, const char *layout, int responsiveness)
{
    (void)reshaper;
    reshape.is_wanted = true;
    reshape.layout = layout;
    reshape.responsiveness = responsiveness;
}

static void reshape_now(void)
{
    struct failure failure;
    reshape.is_wanted = false;
    struct shape *shape =
        shape_create(pipeline, reshape.layout, (unsigned)MAX(reshape.responsiveness, 0), &failure);
    bool is_possible = shape && assembly_settle(pipeline);
    if (shape)
        shape_destroy(is_possible ? assembly_replace_shape(pipeline, shape) : shape);
    assembly_set_admission(pipeline, ADMIT_ALL);
    errands_finish(&main_block_of(pipeline->lasting.main)->errands, is_possible ? BATON_OK : BATON_REFUSED,
                   NULL);
}

/* All turns are on this thread, so the workers stand still whenever anything else runs. */
static void leave_threads(struct threads *threads)
{
    (void)threads;
}

static void ignore_wake_up(struct platform *platform)
{
    (void)platform;
}

static void ignore_settings(struct platform *platform, const struct settings *settings)
{
    (void)platform, (void)settings;
}

static void allow_config_set(void)
{
    static struct threads threads = {.pause = leave_threads, .resume = leave_threads};
    static struct platform platform = {.note_settings = ignore_settings, .wake_supervisor = ignore_wake_up};
    static struct lifecycle lifecycle = {.platform = &platform, .threads = &threads};
    lifecycle.pipeline = pipeline;
    reconfigure_init(&reconfigure, &platform, &lifecycle);
}

static void run_until_rest(void)
{
    for (bool is_busy = true; is_busy;) {
        is_busy = reshape.is_wanted;
        if (reshape.is_wanted)
            reshape_now();
        reconfigure_step(&reconfigure);
        for (int socket = 0; socket <= SOCKETS; socket++)
            announce(socket);
        const struct crew *crew = &pipeline->shape->crew;
        for (size_t i = 0; i < crew->worker_count; i++)
            is_busy |= worker_run_round(crew->workers[i]);
        for (size_t i = 0; i < crew->worker_count; i++)
            is_busy |= worker_has_input(crew->workers[i]);
    }
}

static void let_time_pass(void)
{
    now_ns += 2 * NS_PER_SECOND;
    run_until_rest();
}

static void append_frame(struct buffer *stream, struct bytes frame)
{
    struct baton_wire_request header = {0};
    size_t header_length = MIN(frame.length, sizeof header);
    memcpy(&header, frame.data, header_length);
    header.length = (uint32_t)MAX(frame.length, sizeof header);
    header.key_length %= header.length - sizeof header + 1;
    header.table += header.table ? first_table - 1 : 0;
    buffer_append_needed(stream, bytes_of(&header, sizeof header));
    buffer_append_needed(stream, bytes_of(frame.data + header_length, frame.length - header_length));
}

static void play(uint8_t control, struct bytes bytes)
{
    struct scripted_socket *socket = &sockets[control & CONTROL_SOCKET];
    if (socket->has_hung_up)
        return;
    if (control & CONTROL_AS_FRAME)
        append_frame(&socket->unread, bytes);
    else
        buffer_append_needed(&socket->unread, bytes);
    socket->is_full = control & CONTROL_DOES_NOT_READ;
    socket->has_hung_up = control & CONTROL_HANGS_UP;
    if (!(control & CONTROL_WITH_NEXT))
        run_until_rest();
    if (control & CONTROL_TIME_PASSES)
        let_time_pass();
}

static void play_all(const uint8_t *next, const uint8_t *end)
{
    for (next = memmem(next, (size_t)(end - next), "~~", 2); next && end - next > 2;) {
        const uint8_t *bytes = next + 3;
        next = memmem(bytes, (size_t)(end - bytes), "~~", 2);
        play(bytes[-1], bytes_of(bytes, (size_t)((next ? next : end) - bytes)));
    }
}

static void start_node(const struct config *config)
{
    static struct time_source time = {monotonic_ns, unix_ms, unix_us, monotonic_ns};
    static struct grace_periods grace_periods = {end_grace_at_once, await_grace};
    static struct reshaper reshaper = {want_reshape};
    static const int listener = LISTENER;
    struct surroundings outside = {.network = scripted_network_open(),
                                   .listeners = &listener,
                                   .listener_count = 1,
                                   .time = &time,
                                   .grace_periods = &grace_periods,
                                   .reshaper = &reshaper,
                                   .reconfigurer = &reconfigure.reconfigurer};
    struct random random = {0};
    for (size_t i = 0; i < sizeof outside.hasher.secret; i++)
        outside.hasher.secret[i] = (uint8_t)random_next(&random);
    now_ns = 1000 * NS_PER_SECOND;
    struct failure failure;
    require(pipeline = assembly_create(config, &outside, &failure));
    allow_config_set();
    first_table = main_block_of(pipeline->lasting.main)->definitions.dictionary.next_id;

    struct baton_wire_preamble preamble = {BATON_WIRE_MAGIC, BATON_WIRE_VERSION};
    struct baton_wire_request hello = {.length = sizeof hello, .opcode = BATON_WIRE_HELLO};
    for (int socket = 0; socket < NATIVE_SOCKETS; socket++) {
        buffer_append_needed(&sockets[socket].unread, bytes_of(&preamble, sizeof preamble));
        buffer_append_needed(&sockets[socket].unread, bytes_of(&hello, sizeof hello));
    }
}

static void end_clients_and_node(void)
{
    for (int socket = 0; socket < SOCKETS; socket++) {
        sockets[socket].is_full = false;
        sockets[socket].has_hung_up = true;
    }
    /* Each wait for a lock may take a timeout of its own. */
    for (int waits = 0; atomic_load(&pipeline->admission.connection_count) || accepted_count < SOCKETS;
         waits++) {
        require(waits < 10000);
        let_time_pass();
    }
    require(assembly_settle(pipeline));
    require(quota_used(&pipeline->buffers.output) == 0);
    assembly_destroy(pipeline);
}

static const struct config *config_for(uint8_t choice)
{
    static const char *const layouts[] = {"ThreadConfig=single", "ThreadConfig=wide", "ThreadConfig=query"};
    static struct config configs[COUNT_OF(layouts)];
    struct config *config = &configs[choice % COUNT_OF(layouts)];
    if (config->layout.thread_count)
        return config;
    struct machine machine = {.memory_bytes = GIB};
    machine_pretend(&machine, CPUS);
    const char *const settings[] = {layouts[choice % COUNT_OF(layouts)],
                                    "Durability=none",
                                    "DataMemory=1M",
                                    "ClientBufferMemory=1M",
                                    "ClientOutputLimit=64K",
                                    "TransactionInactiveTimeout=5000",
                                    NULL};
    struct failure failure;
    require(config_build(config, settings, &machine, &failure));
    return config;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    start_node(config_for(data[0]));
    play_all(data + 1, data + size);
    end_clients_and_node();
    return 0;
}
