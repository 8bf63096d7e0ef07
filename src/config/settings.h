/* Every setting of a node. Each is one row of the table in settings_table.c, from which follow parsing,
 * defaults, --help, --check and CONFIG GET. Any thread may read settings that nobody is changing. */
#pragma once

#include "base/buffer.h"
#include "base/failure.h"
#include "base/log.h"
#include "config/bind_address.h"

#include <baton/wire.h>
#include <sched.h>

enum durability { DURABILITY_NONE, DURABILITY_EPOCH, DURABILITY_COMMIT };

enum eviction_policy {
    EVICT_NOTHING,
    EVICT_ANY_LRU,
    EVICT_ANY_LFU,
    EVICT_ANY_AT_RANDOM,
    EVICT_VOLATILE_LRU,
    EVICT_VOLATILE_LFU,
    EVICT_VOLATILE_AT_RANDOM,
    EVICT_VOLATILE_TTL,
};

enum script_keys { SCRIPT_KEYS_ANY, SCRIPT_KEYS_DECLARED };

enum spin_method {
    SPIN_METHOD_AUTO,
    SPIN_METHOD_STATIC,
    SPIN_METHOD_COST_BASED,
    SPIN_METHOD_LATENCY_OPTIMISED,
    SPIN_METHOD_DATABASE_MACHINE,
};

enum { PARTITIONS_MAX = 1024 };
#define SPIN_TIMER_ADAPTIVE UINT32_MAX
#define SLOW_LOG_OFF UINT32_MAX

/* It owns its strings, which are NULL when not set. A "resolved" field is 0 until config_resolve() fills it
 * in. */
struct settings {
    char *thread_config;
    uint32_t responsiveness;
    uint32_t max_batch_size; /* 0: from responsiveness */
    uint32_t max_send_delay_us;

    /* Inputs of layout_plan(), which turns them into each thread's plan. */
    uint32_t spin_timer_us;
    enum spin_method spin_method;
    bool realtime_scheduler;
    bool automatic_thread_config;
    uint32_t num_cpus;              /* 0: the usable CPUs */
    uint32_t max_execution_threads; /* 0: not set */
    cpu_set_t execute_cpus;         /* empty: not set */

    char *bind_address;
    struct bind_addresses bind_addresses; /* resolved from it */
    uint32_t port;
    char *unix_socket;
    char *tls_cert_file, *tls_key_file, *tls_ca_file;
    char *users_file;
    char *password_file;
    char password[BATON_PASSWORD_BYTES_MAX + 1];
    size_t password_length; /* 0: no password is needed */
    uint32_t max_clients;
    uint32_t login_timeout_ms;
    uint32_t vanished_client_timeout_ms;
    size_t client_output_limit;
    size_t client_buffer_memory; /* resolved */

    size_t data_memory; /* resolved */
    enum eviction_policy eviction_policy;
    uint32_t keyspace_events;     /* see event_choice.h */
    uint32_t partitions_per_node; /* resolved */

    enum durability durability;
    char *data_dir;
    size_t redo_log_size;          /* resolved */
    uint32_t background_cpu_share; /* percent; 0: auto */
    uint32_t epoch_interval_ms;

    char *arbiter; /* NULL for a node that is in no group */
    char *arbiter_user, *arbiter_password_file, *arbiter_ca_file, *cluster_secret_file;
    char arbiter_password[BATON_PASSWORD_BYTES_MAX + 1], cluster_secret[BATON_PASSWORD_BYTES_MAX + 1];
    char *cluster_name;
    uint32_t node_group;
    char *advertise_address;
    uint32_t min_in_sync;
    uint32_t failover_timeout_ms;
    bool backup_reads;
    bool sharded;

    enum script_keys script_keys;
    uint32_t script_time_limit_ms;
    size_t script_memory_limit; /* resolved */

    uint32_t deadlock_timeout_ms;
    uint32_t inactive_timeout_ms; /* 0: never */
    uint32_t watchdog_interval_ms;

    enum log_level log_level;
    uint32_t slow_log_threshold_us;
    uint32_t slow_log_length;
};

enum setting_kind {
    SETTING_NUMBER,
    SETTING_PERCENT,
    SETTING_SIZE,
    SETTING_BOOLEAN,
    SETTING_CHOICE,
    SETTING_TEXT,
    SETTING_CPU_LIST,
    SETTING_EVENTS,
};

/* How a setting can change while the node runs. */
enum setting_change {
    CHANGES_NEVER,
    CHANGES_BY_RELOAD, /* it names a file, which is not for a client to choose */
    CHANGES_LIVE,      /* by CONFIG SET too */
};

struct setting {
    const char *name;
    enum setting_kind kind;
    uint32_t offset;
    uint64_t min, max;
    const char *unit;
    const char *const *choices; /* in the order of their enum, then NULL */
    const char *automatic;      /* a word that may stand in place of a number... */
    uint32_t automatic_value;   /* ...and what is stored for it */
    enum setting_change change;
    const char *default_text;
    const char *help;
};

extern const struct setting SETTINGS[];
extern const size_t SETTING_COUNT;

/* The defaults. */
void settings_init(struct settings *settings);
void settings_copy(struct settings *copy, const struct settings *settings);
void settings_free(struct settings *settings);

/* The first copies one setting's value, and the second compares it. */
void settings_take(struct settings *settings, const struct settings *from, const struct setting *setting);
bool settings_differ(const struct settings *one, const struct settings *other, const struct setting *setting);

/* By name, in any letter case; NULL if there is none. */
const struct setting *settings_find(const char *name);

/* The name that a misspelt one most likely meant, or NULL. */
const char *settings_suggest(const char *misspelt);

/* The failure starts with the setting's name, and leaves the old value in place. */
bool settings_set(struct settings *settings, const struct setting *setting, const char *text,
                  struct failure *failure);

/* Appends the value as text that settings_set() reads back, with sizes in bytes. No setting shows the
 * password. */
void settings_show(const struct settings *settings, const struct setting *setting, struct buffer *text);

/* Of a SETTING_TEXT. NULL if it is not set. */
const char *settings_text(const struct settings *settings, const struct setting *setting);

/* False if the value is a word, a text or a list. A boolean is 0 or 1. */
bool settings_number(const struct settings *settings, const struct setting *setting, uint64_t *number);
