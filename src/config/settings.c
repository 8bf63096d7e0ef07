#include "config/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"
#include "config/event_choice.h"
#include "machine/cpu_list.h"

static void *field_of(struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
}

static const void *value_of(const struct settings *settings, const struct setting *setting)
{
    return (const char *)settings + setting->offset;
}

const char *settings_text(const struct settings *settings, const struct setting *setting)
{
    return *(char *const *)value_of(settings, setting);
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){0};
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        struct failure failure;
        require(settings_set(settings, &SETTINGS[i], SETTINGS[i].default_text, &failure));
    }
}

static size_t size_of(const struct setting *setting)
{
    static const size_t sizes[] = {
        [SETTING_NUMBER] = sizeof(uint32_t),    [SETTING_PERCENT] = sizeof(uint32_t),
        [SETTING_SIZE] = sizeof(size_t),        [SETTING_BOOLEAN] = sizeof(bool),
        [SETTING_CHOICE] = sizeof(uint32_t),    [SETTING_TEXT] = sizeof(char *),
        [SETTING_CPU_LIST] = sizeof(cpu_set_t), [SETTING_EVENTS] = sizeof(uint32_t)};
    return sizes[setting->kind];
}

static void own_text(struct settings *settings, const struct setting *setting)
{
    char **text = field_of(settings, setting);
    if (setting->kind == SETTING_TEXT && *text)
        *text = text_format("%s", *text);
}

void settings_copy(struct settings *copy, const struct settings *settings)
{
    *copy = *settings;
    for (size_t i = 0; i < SETTING_COUNT; i++)
        own_text(copy, &SETTINGS[i]);
}

void settings_take(struct settings *settings, const struct settings *from, const struct setting *setting)
{
    if (setting->kind == SETTING_TEXT)
        free(*(char **)field_of(settings, setting));
    memcpy(field_of(settings, setting), value_of(from, setting), size_of(setting));
    own_text(settings, setting);
}

bool settings_differ(const struct settings *one, const struct settings *other, const struct setting *setting)
{
    if (setting->kind != SETTING_TEXT)
        return memcmp(value_of(one, setting), value_of(other, setting), size_of(setting)) != 0;
    const char *first = settings_text(one, setting), *second = settings_text(other, setting);
    return first && second ? strcmp(first, second) != 0 : first != second;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (SETTINGS[i].kind == SETTING_TEXT)
            free(*(char **)field_of(settings, &SETTINGS[i]));
    }
    explicit_bzero(settings, sizeof *settings);
}

const struct setting *settings_find(const char *name)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (strcasecmp(name, SETTINGS[i].name) == 0)
            return &SETTINGS[i];
    }
    return NULL;
}

const char *settings_suggest(const char *misspelt)
{
    struct suggestion suggestion = {.misspelt = misspelt};
    for (size_t i = 0; i < SETTING_COUNT; i++)
        text_consider(&suggestion, SETTINGS[i].name);
    return suggestion.best;
}

static bool refuse_number(const struct setting *setting, const char *text, const char *fault,
                          struct failure *failure)
{
    if (setting->kind == SETTING_SIZE)
        failure_set(failure, "a size from %s to %s (a whole number, then K, M, G or T)",
                    units_format(setting->min).text, units_format(setting->max).text);
    else
        failure_set(failure, "a whole number%s%s from %" PRIu64 " to %" PRIu64, setting->unit ? " of " : "",
                    setting->unit ? setting->unit : "", setting->min, setting->max);
    return failure_set(failure, "\"%.64s\" is %s; use %s%s%s", text, fault, failure->message,
                       setting->automatic ? ", or " : "", setting->automatic ? setting->automatic : "");
}

static bool set_number(void *field, const struct setting *setting, char *text, struct failure *failure)
{
    uint64_t number = setting->automatic_value;
    size_t length = strlen(text);
    if (setting->kind == SETTING_PERCENT && length && text[length - 1] == '%')
        text[length - 1] = '\0';

    if (!setting->automatic || strcasecmp(text, setting->automatic) != 0) {
        if (!units_parse(text, &number))
            return refuse_number(setting, text, "not valid", failure);
        if (number < setting->min || number > setting->max)
            return refuse_number(setting, text, "out of range", failure);
    }
    if (setting->kind == SETTING_SIZE)
        *(size_t *)field = number;
    else
        *(uint32_t *)field = (uint32_t)number;
    return true;
}

static bool set_boolean(bool *field, const char *text, struct failure *failure)
{
    static const char *const words[][2] = {{"false", "true"}, {"0", "1"}, {"no", "yes"}, {"n", "y"}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        bool is_true = strcasecmp(text, words[i][true]) == 0;
        if (is_true || strcasecmp(text, words[i][false]) == 0) {
            *field = is_true;
            return true;
        }
    }
    return failure_set(failure, "\"%.64s\" is not valid; use true or false", text);
}

static bool set_choice(uint32_t *field, const char *const *choices, const char *text, struct failure *failure)
{
    struct suggestion suggestion = {.misspelt = text};
    for (uint32_t i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            *field = i;
            return true;
        }
        text_consider(&suggestion, choices[i]);
    }
    failure_set(failure, "\"%.64s\" is not valid; use %s", text, choices[0]);
    for (size_t i = 1; choices[i]; i++)
        failure_set(failure, "%s%s%s", failure->message, choices[i + 1] ? ", " : " or ", choices[i]);
    if (suggestion.best)
        failure_set(failure, "%s (did you mean %s?)", failure->message, suggestion.best);
    return false;
}

static bool set_text(char **field, const struct setting *setting, const char *text, struct failure *failure)
{
    if (!*text && *setting->default_text)
        return failure_set(failure, "the value is empty; give one, or leave the setting out for %s",
                           setting->default_text);
    free(*field);
    *field = *text ? text_format("%s", text) : NULL;
    return true;
}

static bool set_cpu_list(cpu_set_t *field, const char *text, struct failure *failure)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    if (*text && !cpu_list_parse(&cpus, text, failure))
        return false;
    *field = cpus;
    return true;
}

static bool set_events(uint32_t *field, const char *text, struct failure *failure)
{
    uint32_t choice;
    if (!event_choice_parse(text, &choice))
        return failure_set(failure, "\"%.64s\" is not valid; use letters out of " EVENT_LETTERS, text);
    *field = choice;
    return true;
}

static bool set_field(void *field, const struct setting *setting, char *text, struct failure *failure)
{
    switch (setting->kind) {
    case SETTING_BOOLEAN:
        return set_boolean(field, text, failure);
    case SETTING_CHOICE:
        return set_choice(field, setting->choices, text, failure);
    case SETTING_TEXT:
        return set_text((char **)field, setting, text, failure);
    case SETTING_CPU_LIST:
        return set_cpu_list(field, text, failure);
    case SETTING_EVENTS:
        return set_events(field, text, failure);
    default:
        return set_number(field, setting, text, failure);
    }
}

bool settings_set(struct settings *settings, const struct setting *setting, const char *text,
                  struct failure *failure)
{
    char *trimmed = text_trimmed(text, strlen(text));
    bool is_set = set_field(field_of(settings, setting), setting, trimmed, failure);
    free(trimmed);
    return is_set || failure_set(failure, "%s: %s", setting->name, failure->message);
}

bool settings_number(const struct settings *settings, const struct setting *setting, uint64_t *number)
{
    const void *value = value_of(settings, setting);
    if (setting->kind == SETTING_BOOLEAN)
        *number = *(const bool *)value;
    else if (setting->kind == SETTING_SIZE)
        *number = *(const size_t *)value;
    else if (setting->kind == SETTING_NUMBER || setting->kind == SETTING_PERCENT)
        *number = *(const uint32_t *)value;
    else
        return false;
    return !setting->automatic || *number != setting->automatic_value;
}

void settings_show(const struct settings *settings, const struct setting *setting, struct buffer *text)
{
    const void *value = value_of(settings, setting);
    uint64_t number = 0;
    if (setting->kind == SETTING_BOOLEAN)
        buffer_printf(text, "%s", *(const bool *)value ? "true" : "false");
    else if (setting->kind == SETTING_CHOICE)
        buffer_printf(text, "%s", setting->choices[*(const uint32_t *)value]);
    else if (setting->kind == SETTING_TEXT)
        buffer_printf(text, "%s", *(char *const *)value ? *(char *const *)value : "");
    else if (setting->kind == SETTING_CPU_LIST)
        buffer_printf(text, "%s", cpu_list_format(value).text);
    else if (setting->kind == SETTING_EVENTS)
        event_choice_show(*(const uint32_t *)value, text);
    else if (settings_number(settings, setting, &number))
        buffer_printf(text, "%" PRIu64, number);
    else
        buffer_printf(text, "%s", setting->automatic);
}
