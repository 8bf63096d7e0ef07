#include "config/config_file.h"

#include <stdlib.h>
#include <strings.h>

#include "config/ini_file.h"
#include "config/libconfig_file.h"
#include "config/text_file.h"

static bool has_any_setting(const struct config *config)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (config_origin(config, &SETTINGS[i]))
            return true;
    }
    return false;
}

bool config_file_read(struct config *config, const char *path, unsigned node_id, struct failure *failure)
{
    const char *extension = strrchr(path, '.');
    bool is_ini = extension && strcasecmp(extension, ".ini") == 0;
    if (node_id && !is_ini)
        return failure_set(failure, "--node-id picks a section of a config.ini, and %s is not one", path);

    char *text = text_file_read(path, MIB, failure);
    if (!text)
        return false;
    bool is_read = is_ini ? ini_file_apply(config, path, text, node_id, failure)
                          : libconfig_file_apply(config, path, text, failure);
    free(text);
    if (is_read && !has_any_setting(config))
        notices_add(&config->notices, "%s has no settings for this node; is it the right file?", path);
    return is_read;
}
