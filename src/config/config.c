#include "config/config.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "config/cluster_settings.h"
#include "config/memory_plan.h"
#include "config/ndb_names.h"
#include "config/spelling.h"
#include "config/text_file.h"

enum { DEFAULT_PARTITIONS_MIN = 4 };

/* A transaction may take a quarter of it, and the largest value must fit in one. */
#define DEFAULT_REDO_LOG_SIZE_MIN (320 * MIB)

void config_begin(struct config *config, const struct machine *machine)
{
    *config =
        (struct config){.machine = *machine, .origins = (char **)memory_need(SETTING_COUNT * sizeof(char *))};
    settings_init(&config->settings);
}

void config_free(struct config *config)
{
    for (size_t i = 0; config->origins && i < SETTING_COUNT; i++)
        free(config->origins[i]);
    free((void *)config->origins);
    config->origins = NULL;
    settings_free(&config->settings);
    layout_free(&config->layout);
    notices_free(&config->notices);
}

const char *config_origin(const struct config *config, const struct setting *setting)
{
    return config->origins[setting - SETTINGS];
}

bool config_set(struct config *config, const char *name, const char *value, const char *origin,
                struct failure *failure)
{
    const struct setting *setting = settings_find(name);
    if (!setting && ndb_names_has(name)) {
        const char *warning = ndb_names_warning(name);
        return failure_set(failure, "%s: %s is a setting of NDB's that baton lacks; remove it%s%s", origin,
                           name, warning ? ": " : "", warning ? warning : "");
    }
    if (!setting) {
        const char *meant = settings_suggest(name);
        if (meant)
            return failure_set(failure, "%s: unknown setting \"%s\"; did you mean %s?", origin, name, meant);
        return failure_set(failure, "%s: unknown setting \"%.64s\"; batond --help lists them all", origin,
                           name);
    }
    if (!settings_set(&config->settings, setting, value, failure))
        return failure_set(failure, "%s: %s", origin, failure->message);
    spelling_note_doubts(&config->notices, &config->settings, setting, value, origin);
    free(config->origins[setting - SETTINGS]);
    config->origins[setting - SETTINGS] = text_format("%s", origin);
    return true;
}

bool config_assign(struct config *config, const char *key_equals_value, const char *origin,
                   struct failure *failure)
{
    const char *sign = strchr(key_equals_value, '=');
    if (!sign)
        return failure_set(failure, "%s: \"%.64s\" has no '='; write Key=Value, as in DataMemory=4G", origin,
                           key_equals_value);
    char *name = text_trimmed(key_equals_value, (size_t)(sign - key_equals_value));
    bool is_set = config_set(config, name, sign + 1, origin, failure);
    free(name);
    return is_set;
}

bool config_locate(const struct config *config, const char *name, struct failure *failure)
{
    const char *origin = config_origin(config, settings_find(name));
    return origin && failure_set(failure, "%s: %s", origin, failure->message);
}

bool config_refuse(const struct config *config, const char *name, struct failure *failure, const char *format,
                   ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *reason = text_format_list(format, arguments);
    va_end(arguments);
    failure_set(failure, "%s: %s", name, reason);
    free(reason);
    return config_locate(config, name, failure);
}

/* systemd makes these files for a service alone, and only while it runs. */
bool config_hides_file(struct config *config, const char *name, const char *path)
{
    static const char directory[] = "/run/credentials/";
    bool is_hidden = config->will_not_serve && path && strncmp(path, directory, strlen(directory)) == 0 &&
                     access(path, R_OK) != 0;
    if (is_hidden)
        notices_add(&config->notices, "%s: %s was not checked, since only the service can read it", name,
                    path);
    return is_hidden;
}

bool config_read_secret(struct config *config, const char *name, char *secret, struct failure *failure)
{
    const char *path = settings_text(&config->settings, settings_find(name));
    if (!path || config_hides_file(config, name, path))
        return true;
    char *text = text_file_read_password(path, failure);
    if (!text)
        return config_refuse(config, name, failure, "%s", failure->message);
    memcpy(secret, text, strlen(text) + 1);
    explicit_bzero(text, strlen(text));
    free(text);
    return true;
}

static bool read_password(struct config *config, struct failure *failure)
{
    struct settings *settings = &config->settings;
    bool is_read = config_read_secret(config, "PasswordFile", settings->password, failure);
    settings->password_length = strlen(settings->password);
    return is_read;
}

bool config_check_access(const struct config *config, const struct settings *settings,
                         struct failure *failure)
{
    if (settings->password_file && settings->users_file)
        return config_refuse(config, "UsersFile", failure,
                             "it replaces PasswordFile, so set only one; to keep the password, add the line "
                             "\"user default on >PASSWORD ~* &* +@all\" to the users file");
    const struct bind_addresses *addresses = &settings->bind_addresses;
    for (size_t i = 0; i < addresses->count && !settings->password_file && !settings->users_file; i++)
        if (!addresses->list[i].is_loopback)
            return config_refuse(
                config, "BindAddress", failure,
                "other machines can reach %s, so it needs a password; set PasswordFile too, or UsersFile",
                addresses->list[i].text);
    return true;
}

static bool check_bind_address(struct config *config, struct failure *failure)
{
    struct settings *settings = &config->settings;
    if (!bind_addresses_parse(&settings->bind_addresses, settings->bind_address ? settings->bind_address : "",
                              failure))
        return config_locate(config, "BindAddress", failure);
    return config_check_access(config, settings, failure);
}

static bool check_execute_cpus(const struct config *config, struct failure *failure)
{
    cpu_set_t allowed = machine_allowed_cpus(&config->machine);
    cpu_set_t missing = cpu_list_without(&config->settings.execute_cpus, &allowed);
    if (!CPU_COUNT(&missing))
        return true;
    return config_refuse(config, "LockExecuteThreadToCPU", failure,
                         "it lists CPU %d, but this process may use only CPUs %s", cpu_list_next(&missing, 0),
                         cpu_list_format(&allowed).text);
}

static bool plan_layout(struct config *config, struct failure *failure)
{
    const struct settings *settings = &config->settings;
    if (!layout_plan(&config->layout, NULL, settings, &config->machine, failure)) {
        const char *generator = settings->max_execution_threads ? "MaxNoOfExecutionThreads" : "NumCPUs";
        return config_locate(config, settings->thread_config ? "ThreadConfig" : generator, failure);
    }
    notices_add_all(&config->notices, &config->layout.notices);
    return true;
}

static void fill_in_defaults(struct config *config)
{
    struct settings *settings = &config->settings;
    if (!settings->partitions_per_node) {
        /* A multiple of the ldms, so that they get equal shares. */
        unsigned ldms = layout_count(&config->layout, BLOCK_LDM);
        unsigned least = MAX(howmany(config->machine.usable_cpus, 2), DEFAULT_PARTITIONS_MIN);
        settings->partitions_per_node = MIN(roundup(least, ldms), PARTITIONS_MAX);
    }
    memory_plan_fill_in(settings, config->machine.memory_bytes, &config->notices);
    if (!settings->redo_log_size)
        settings->redo_log_size = MAX(MIN(settings->data_memory / MIB * MIB, GIB), DEFAULT_REDO_LOG_SIZE_MIN);
}

static void note_overruled(struct config *config, bool is_overruled, const char *loser, const char *winner)
{
    if (is_overruled)
        notices_add(&config->notices, "%s is ignored, because %s wins over it", loser, winner);
}

static void note_conflicts(struct config *config)
{
    const struct settings *settings = &config->settings;
    bool is_explicit = settings->thread_config, is_automatic = settings->automatic_thread_config;
    bool has_execution_threads = settings->max_execution_threads;
    note_overruled(config, is_automatic && is_explicit, "AutomaticThreadConfig", "ThreadConfig");
    note_overruled(config, has_execution_threads && (is_explicit || is_automatic), "MaxNoOfExecutionThreads",
                   is_explicit ? "ThreadConfig" : "AutomaticThreadConfig");
    note_overruled(config, settings->num_cpus && (is_explicit || (has_execution_threads && !is_automatic)),
                   "NumCPUs", is_explicit ? "ThreadConfig" : "MaxNoOfExecutionThreads");
    note_overruled(
        config, settings->spin_timer_us != SPIN_TIMER_ADAPTIVE && settings->spin_method > SPIN_METHOD_STATIC,
        "SchedulerSpinTimer", "SpinMethod");
}

static bool is_given(const struct config *config, const char *name)
{
    return config_origin(config, settings_find(name));
}

static void note_settings_without_effect(struct config *config)
{
    const struct settings *settings = &config->settings;
    if (is_given(config, "TimeBetweenGlobalCheckpoints") && settings->durability != DURABILITY_EPOCH)
        notices_add(&config->notices,
                    "TimeBetweenGlobalCheckpoints is ignored, because Durability is not epoch");
    if (is_given(config, "RedoLogSize") && settings->durability == DURABILITY_NONE)
        notices_add(&config->notices, "RedoLogSize is ignored, because Durability is none");
    if (is_given(config, "SchedulerResponsiveness"))
        layout_note_fixed_batches(&config->layout, settings, &config->notices);
    if (is_given(config, "ClientOutputLimit") &&
        settings->client_output_limit > settings->client_buffer_memory / 2)
        notices_add(&config->notices,
                    "ClientOutputLimit is more than the %s that all replies may take, which is half of "
                    "ClientBufferMemory",
                    units_describe_bytes(settings->client_buffer_memory / 2).text);
}

bool config_resolve(struct config *config, struct failure *failure)
{
    if (!read_password(config, failure) || !check_bind_address(config, failure) ||
        !cluster_settings_resolve(config, failure) || !check_execute_cpus(config, failure) ||
        !plan_layout(config, failure))
        return false;
    fill_in_defaults(config);
    note_conflicts(config);
    note_settings_without_effect(config);
    return true;
}

bool config_build(struct config *config, const char *const *assignments, const struct machine *machine,
                  struct failure *failure)
{
    config_begin(config, machine);
    bool is_valid = true;
    for (; is_valid && *assignments; assignments++)
        is_valid = config_assign(config, *assignments, "--set", failure);
    if (is_valid && config_resolve(config, failure))
        return true;
    config_free(config);
    return false;
}
