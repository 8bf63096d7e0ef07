#include "node/reload.h"

#include "base/log.h"
#include "node/credentials.h"
#include "node/reconfigure.h"

void reload_init(struct reload *reload, struct options *options)
{
    reload->options = options;
    settings_copy(&reload->as_written, &options->as_written);
}

void reload_destroy(struct reload *reload)
{
    settings_free(&reload->as_written);
}

static bool prepare(const struct reload *reload, const struct pipeline *pipeline,
                    const struct config *written_config, struct settings *next,
                    struct credentials *credentials, struct failure *failure)
{
    const struct settings *written = &written_config->settings;
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + SETTING_COUNT; setting++)
        if (setting->change != CHANGES_NEVER && settings_differ(written, &reload->as_written, setting))
            settings_take(next, written, setting);
    return reconfigure_resolve(pipeline, next, failure) &&
           config_check_access(written_config, next, failure) &&
           credentials_reload(credentials, next, failure);
}

static void note_success(struct reload *reload, const struct settings *written)
{
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + SETTING_COUNT; setting++) {
        if (setting->change != CHANGES_NEVER)
            settings_take(&reload->as_written, written, setting);
        else if (settings_differ(written, &reload->as_written, setting))
            log_warning("SIGHUP: %s keeps its value until a restart", setting->name);
    }
    log_notice("SIGHUP: the settings, users and certificates were read again");
}

void reload_run(struct reload *reload, struct lifecycle *lifecycle)
{
    struct config written;
    struct settings next;
    struct credentials credentials = {0};
    struct failure failure;
    settings_copy(&next, lifecycle->pipeline->settings);
    if (options_read_again(reload->options, &written, &failure) &&
        prepare(reload, lifecycle->pipeline, &written, &next, &credentials, &failure)) {
        reconfigure_put_in_force(lifecycle, &next, &credentials);
        SWAP(reload->options->credentials, credentials);
        note_success(reload, &written.settings);
    } else {
        log_error("SIGHUP changes nothing: %s", failure.message);
    }
    credentials_free(&credentials);
    settings_free(&next);
    config_free(&written);
}
