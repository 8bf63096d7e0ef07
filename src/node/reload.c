#include "node/reload.h"

#include "node/assembly.h"
#include "node/entrances.h"
#include "node/reconfigure.h"

void reload_init(struct reload *reload, const struct options *options)
{
    reload->options = options;
    settings_copy(&reload->as_written, &options->as_written);
}

void reload_destroy(struct reload *reload)
{
    settings_free(&reload->as_written);
    tls_context_free(reload->tls);
}

static bool prepare(const struct reload *reload, const struct pipeline *pipeline,
                    const struct settings *written, struct settings *next, struct tls_context **tls,
                    struct failure *failure)
{
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + SETTING_COUNT; setting++)
        if (setting->change != CHANGES_NEVER && settings_differ(written, &reload->as_written, setting))
            settings_take(next, written, setting);
    return reconfigure_resolve(pipeline, next, failure) && entrances_reload(next, tls, failure);
}

static void put_in_force(struct lifecycle *lifecycle, const struct settings *next,
                         const struct tls_context *tls)
{
    lifecycle->threads->pause(lifecycle->threads);
    assembly_take_settings(lifecycle->pipeline, next);
    lifecycle->pipeline->outside.tls = tls;
    lifecycle->threads->resume(lifecycle->threads);
    lifecycle->platform->note_settings(lifecycle->platform, next);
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
    struct tls_context *tls = NULL;
    struct failure failure;
    settings_copy(&next, lifecycle->pipeline->settings);
    if (options_read_again(reload->options, &written, &failure) &&
        prepare(reload, lifecycle->pipeline, &written.settings, &next, &tls, &failure)) {
        put_in_force(lifecycle, &next, tls);
        tls_context_free(reload->tls);
        reload->tls = tls;
        note_success(reload, &written.settings);
    } else {
        tls_context_free(tls);
        log_error("SIGHUP changes nothing: %s", failure.message);
    }
    settings_free(&next);
    config_free(&written);
}
