/* One row for each setting. A new one needs a row here, a field in struct settings, and a row in
 * docs/reference/settings.md. */
#include "base/slots.h"
#include "config/responsiveness.h"
#include "config/settings.h"
#include "machine/cpu_list.h"

#define TIB (1024 * GIB)
#define NDB_NUMBER_MAX 4294967039U

/* The offset of a field, which compiles only if the field has the type that its kind of setting stores. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): a type can't stand in parentheses here
#define FIELD(name, type) _Generic((struct settings){0}.name, type : offsetof(struct settings, name))
#define NUMBER(name, least, most) SETTING_NUMBER, FIELD(name, uint32_t), .min = (least), .max = (most)
#define PERCENT(name) SETTING_PERCENT, FIELD(name, uint32_t), .min = 1, .max = 100, .unit = "percent"
#define SIZE(name, least, most) SETTING_SIZE, FIELD(name, size_t), .min = (least), .max = (most)
#define BOOLEAN(name) SETTING_BOOLEAN, FIELD(name, bool)
#define CHOICE(name, words) SETTING_CHOICE, FIELD(name, uint32_t), .choices = (words)
#define TEXT(name) SETTING_TEXT, FIELD(name, char *)
#define CPU_LIST(name) SETTING_CPU_LIST, FIELD(name, cpu_set_t)
#define EVENTS(name) SETTING_EVENTS, FIELD(name, uint32_t)

#define LIVE .change = CHANGES_LIVE
#define RELOADED .change = CHANGES_BY_RELOAD

static const char *const EVICTION_POLICIES[] = {"noeviction",      "allkeys-lru",  "allkeys-lfu",
                                                "allkeys-random",  "volatile-lru", "volatile-lfu",
                                                "volatile-random", "volatile-ttl", NULL};
static const char *const DURABILITIES[] = {"none", "epoch", "commit", NULL};
static const char *const SCRIPT_KEYS[] = {"any", "declared", NULL};
static const char *const SPIN_METHODS[] = {
    "auto", "StaticSpinning", "CostBasedSpinning", "LatencyOptimisedSpinning", "DatabaseMachineSpinning",
    NULL};

// clang-format off
const struct setting SETTINGS[] = {
    {"ThreadConfig", TEXT(thread_config),
     .default_text = "", .help = "a layout's name, or a string as in the examples"},
    {"SchedulerResponsiveness", NUMBER(responsiveness, 0, RESPONSIVENESS_MAX),
     .default_text = "5", .help = "0 to 10; higher means less latency, but less throughput"},
    {"MaxBatchSize", NUMBER(max_batch_size, 1, 65535), .automatic = "auto",
     .default_text = "auto", .help = "the most requests or replies that a stage takes at once"},
    {"MaxSendDelay", NUMBER(max_send_delay_us, 0, 11000), .unit = "microseconds", LIVE,
     .default_text = "0", .help = "microseconds that a reply may wait to share a packet"},
    {"SchedulerSpinTimer", NUMBER(spin_timer_us, 0, 500), .unit = "microseconds",
     .automatic = "adaptive", .automatic_value = SPIN_TIMER_ADAPTIVE,
     .default_text = "adaptive", .help = "microseconds that an idle thread spins before it sleeps"},
    {"SpinMethod", CHOICE(spin_method, SPIN_METHODS),
     .default_text = "auto", .help = "whether that time is fixed or adapts, by NDB's names"},
    {"RealtimeScheduler", BOOLEAN(realtime_scheduler),
     .default_text = "false", .help = "real-time scheduling for every thread"},
    {"AutomaticThreadConfig", BOOLEAN(automatic_thread_config),
     .default_text = "false", .help = "use the automatic layout despite MaxNoOfExecutionThreads"},
    {"NumCPUs", NUMBER(num_cpus, 0, CPU_LIST_CPUS_MAX), .automatic = "auto",
     .default_text = "auto", .help = "plan the automatic layout for this many CPUs"},
    {"MaxNoOfExecutionThreads", NUMBER(max_execution_threads, 2, 72), .automatic = "auto",
     .default_text = "auto", .help = "use the layout that NDB has for this many threads"},
    {"LockExecuteThreadToCPU", CPU_LIST(execute_cpus),
     .default_text = "", .help = "CPUs, as in 0-3,8, for threads that have none of their own"},

    {"BindAddress", TEXT(bind_address),
     .default_text = "127.0.0.1,::1", .help = "the IP addresses to listen on, with commas"},
    {"Port", NUMBER(port, 0, 65535),
     .default_text = "7186", .help = "the TCP port for all protocols; 0 picks a free one"},
    {"UnixSocket", TEXT(unix_socket),
     .default_text = "", .help = "the path of a Unix socket to listen on as well"},
    {"TlsCertFile", TEXT(tls_cert_file), RELOADED,
     .default_text = "", .help = "the node's certificate and its chain; it turns TLS on"},
    {"TlsKeyFile", TEXT(tls_key_file), RELOADED,
     .default_text = "", .help = "that certificate's private key"},
    {"TlsCaFile", TEXT(tls_ca_file), RELOADED,
     .default_text = "", .help = "require client certificates that these authorities signed"},
    {"UsersFile", TEXT(users_file), RELOADED,
     .default_text = "", .help = "users and their rights, as in a Redis ACL file"},
    {"PasswordFile", TEXT(password_file), RELOADED,
     .default_text = "", .help = "one password for all clients, in place of UsersFile"},
    {"MaxClients", NUMBER(max_clients, 1, 1000000), LIVE,
     .default_text = "10000", .help = "the most client connections at once"},
    {"LoginTimeout", NUMBER(login_timeout_ms, 100, 86400000), .unit = "milliseconds", LIVE,
     .default_text = "10000", .help = "ms that a new connection has to log in"},
    {"VanishedClientTimeout", NUMBER(vanished_client_timeout_ms, 2000, 7200000), .unit = "milliseconds", LIVE,
     .default_text = "150000", .help = "ms until a client is closed whose machine does not answer"},
    {"ClientOutputLimit", SIZE(client_output_limit, KIB, 16 * TIB), LIVE,
     .default_text = "256M", .help = "close a client that leaves this many bytes unread"},
    {"ClientBufferMemory", SIZE(client_buffer_memory, MIB, 16 * TIB), .automatic = "auto", LIVE,
     .default_text = "auto", .help = "memory for the requests and replies of all connections"},

    {"DataMemory", SIZE(data_memory, MIB, 16 * TIB), .automatic = "auto", LIVE,
     .default_text = "auto", .help = "memory for keys, rows and indexes"},
    {"EvictionPolicy", CHOICE(eviction_policy, EVICTION_POLICIES), LIVE,
     .default_text = "noeviction", .help = "which keys to evict when DataMemory is full, as in Redis"},
    {"KeyspaceEvents", EVENTS(keyspace_events), LIVE,
     .default_text = "", .help = "the events to publish, as Redis's notify-keyspace-events"},
    {"PartitionsPerNode", NUMBER(partitions_per_node, 1, PARTITIONS_MAX), .automatic = "auto",
     .default_text = "auto", .help = "how many parts the data is cut into; each ldm needs one"},

    {"Durability", CHOICE(durability, DURABILITIES),
     .default_text = "commit", .help = "commit: sync before replying; epoch: later; none: no files"},
    {"DataDir", TEXT(data_dir),
     .default_text = "./baton-data", .help = "the directory for the redo log and checkpoints"},
    {"RedoLogSize", SIZE(redo_log_size, MIB, TIB), .automatic = "auto",
     .default_text = "auto", .help = "disk space for the redo log; less means more checkpoints"},
    {"BackgroundCpuShare", PERCENT(background_cpu_share), .automatic = "auto", LIVE,
     .default_text = "auto", .help = "percent of a busy thread for work such as checkpoints"},
    {"TimeBetweenGlobalCheckpoints", NUMBER(epoch_interval_ms, 20, 32000), .unit = "milliseconds", LIVE,
     .default_text = "2000", .help = "ms between syncs to disk, with Durability=epoch"},

    {"Arbiter", TEXT(arbiter),
     .default_text = "", .help = "etcd's URLs, with commas; they turn replication on"},
    {"ArbiterUser", TEXT(arbiter_user),
     .default_text = "", .help = "the user to log in to etcd as"},
    {"ArbiterPasswordFile", TEXT(arbiter_password_file),
     .default_text = "", .help = "a file with that user's password"},
    {"ArbiterCaFile", TEXT(arbiter_ca_file),
     .default_text = "", .help = "the authorities that signed etcd's certificates"},
    {"ClusterSecretFile", TEXT(cluster_secret_file),
     .default_text = "", .help = "a file with the secret that nodes prove to each other"},
    {"ClusterName", TEXT(cluster_name),
     .default_text = "baton", .help = "the cluster's name in etcd, and for Sentinel clients"},
    {"NodeGroup", NUMBER(node_group, 0, GROUP_COUNT_MAX - 1),
     .default_text = "0", .help = "nodes with the same number hold the same data"},
    {"AdvertiseAddress", TEXT(advertise_address),
     .default_text = "", .help = "HOST:PORT at which clients and other nodes reach this one"},
    {"MinInSync", NUMBER(min_in_sync, 1, 5), LIVE,
     .default_text = "1", .help = "refuse writes unless this many nodes can store them"},
    {"FailoverTimeout", NUMBER(failover_timeout_ms, 100, 600000), .unit = "milliseconds",
     .default_text = "1000", .help = "ms of silence after which a node counts as dead"},
    {"BackupReads", BOOLEAN(backup_reads), LIVE,
     .default_text = "false", .help = "let a backup node serve reads, which may be stale"},
    {"Sharded", BOOLEAN(sharded),
     .default_text = "false", .help = "divide the keys among the node groups, as Redis Cluster"},

    {"ScriptKeys", CHOICE(script_keys, SCRIPT_KEYS),
     .default_text = "any", .help = "the keys that a Lua script may touch: any or declared"},
    {"ScriptTimeLimit", NUMBER(script_time_limit_ms, 10, 3600000), .unit = "milliseconds", LIVE,
     .default_text = "5000", .help = "ms that a script may run"},
    {"ScriptMemoryLimit", SIZE(script_memory_limit, MIB, 4 * GIB), .automatic = "auto", LIVE,
     .default_text = "auto", .help = "the memory that a script may use"},

    {"TransactionDeadlockDetectionTimeout", NUMBER(deadlock_timeout_ms, 50, NDB_NUMBER_MAX), .unit = "milliseconds", LIVE,
     .default_text = "1200", .help = "ms that an operation may wait for a lock"},
    {"TransactionInactiveTimeout", NUMBER(inactive_timeout_ms, 0, NDB_NUMBER_MAX), .unit = "milliseconds", LIVE,
     .default_text = "4294967039", .help = "ms that a transaction or scan may be idle; 0: no limit"},
    {"TimeBetweenWatchDogCheck", NUMBER(watchdog_interval_ms, 70, NDB_NUMBER_MAX), .unit = "milliseconds",
     .default_text = "6000", .help = "ms between checks for a stuck thread"},

    {"LogLevel", CHOICE(log_level, LOG_LEVEL_NAMES), LIVE,
     .default_text = "notice", .help = "debug, verbose, notice, warning or error"},
    {"SlowLogThreshold", NUMBER(slow_log_threshold_us, 0, 3600000000), .unit = "microseconds", LIVE,
     .automatic = "off", .automatic_value = SLOW_LOG_OFF,
     .default_text = "10000", .help = "microseconds that make a command slow, for SLOWLOG; or off"},
    {"SlowLogLength", NUMBER(slow_log_length, 0, 10000), LIVE,
     .default_text = "128", .help = "the most commands that SLOWLOG keeps"},
};
// clang-format on

const size_t SETTING_COUNT = COUNT_OF(SETTINGS);
