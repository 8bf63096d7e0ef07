#include "config/redis_settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "config/event_choice.h"

/* To Redis, 1m is a million bytes, and 0 is no limit. */
static bool set_memory(struct settings *settings, const char *text, struct failure *failure)
{
    static const struct {
        const char *name;
        uint64_t bytes;
    } units[] = {{"", 1},        {"b", 1},    {"k", 1000},       {"kb", KIB},
                 {"m", 1000000}, {"mb", MIB}, {"g", 1000000000}, {"gb", GIB}};
    char *unit, digits[24];
    uint64_t number = strtoull(text, &unit, 10), bytes;
    for (size_t i = 0; i < COUNT_OF(units) && isdigit((unsigned char)*text); i++) {
        if (strcasecmp(unit, units[i].name) != 0 || __builtin_mul_overflow(number, units[i].bytes, &bytes))
            continue;
        snprintf(digits, sizeof digits, "%" PRIu64, bytes);
        return settings_set(settings, settings_find("DataMemory"), bytes ? digits : "auto", failure);
    }
    return failure_set(failure, "argument must be a memory value");
}

static bool set_events(struct settings *settings, const char *text, struct failure *failure)
{
    return settings_set(settings, settings_find("KeyspaceEvents"), text, failure) ||
           failure_set(failure, "Invalid event class character. Use '" EVENT_LETTERS "'.");
}

const struct redis_setting REDIS_SETTINGS[] = {
    {"maxmemory", "DataMemory", .set = set_memory},
    {"maxmemory-policy", .own_name = "EvictionPolicy"},
    {"notify-keyspace-events", "KeyspaceEvents", .set = set_events},
    {"slowlog-log-slower-than", "SlowLogThreshold", .automatic = "-1"},
    {"slowlog-max-len", .own_name = "SlowLogLength"},
    {0},
};

static const struct redis_setting *find_alias(const char *name)
{
    for (const struct redis_setting *alias = REDIS_SETTINGS; alias->name; alias++)
        if (strcasecmp(name, alias->name) == 0)
            return alias;
    return NULL;
}

const struct setting *redis_settings_find(const char *name)
{
    const struct redis_setting *alias = find_alias(name);
    return settings_find(alias ? alias->own_name : name);
}

bool redis_settings_set(struct settings *settings, const char *name, const char *text,
                        struct failure *failure)
{
    const struct redis_setting *alias = find_alias(name);
    const struct setting *setting = redis_settings_find(name);
    if (alias && alias->set)
        return alias->set(settings, text, failure);
    bool is_automatic = alias && alias->automatic && strcmp(text, alias->automatic) == 0;
    return settings_set(settings, setting, is_automatic ? setting->automatic : text, failure);
}

void redis_settings_show(const struct settings *settings, const struct redis_setting *alias,
                         struct buffer *text)
{
    const struct setting *setting = settings_find(alias->own_name);
    if (alias->automatic && !settings_number(settings, setting, &(uint64_t){0}))
        buffer_printf(text, "%s", alias->automatic);
    else
        settings_show(settings, setting, text);
}
