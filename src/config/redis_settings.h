/* The settings that Redis has under another name, and with its own way to write a value. Any thread. */
#pragma once

#include "config/settings.h"

struct redis_setting {
    const char *name;
    const char *own_name;
    bool (*set)(struct settings *settings, const char *text, struct failure *failure); /* NULL: as baton's */
    const char *automatic; /* Redis's word for the setting's `automatic`, or NULL */
};

/* It ends with one that has no name. */
extern const struct redis_setting REDIS_SETTINGS[];

/* These two take Redis's name or baton's, in any letter case. The first gives NULL for an unknown one. */
const struct setting *redis_settings_find(const char *name);
bool redis_settings_set(struct settings *settings, const char *name, const char *text,
                        struct failure *failure);

void redis_settings_show(const struct settings *settings, const struct redis_setting *alias,
                         struct buffer *text);
