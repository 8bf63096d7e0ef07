#include "node/entrances.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "config/text_file.h"
#include "net/unix_listener.h"

enum { TLS_FILES = 3 };

struct tls_files {
    struct {
        const char *setting, *path;
    } list[TLS_FILES];
};

static struct tls_files tls_files_of(const struct settings *settings)
{
    return (struct tls_files){{{"TlsCertFile", settings->tls_cert_file},
                               {"TlsKeyFile", settings->tls_key_file},
                               {"TlsCaFile", settings->tls_ca_file}}};
}

/* systemd makes these files for a service alone, and only while it runs. */
static bool note_hidden_credential(struct config *config)
{
    static const char directory[] = "/run/credentials/";
    struct tls_files files = tls_files_of(&config->settings);
    for (size_t i = 0; i < TLS_FILES; i++) {
        const char *path = files.list[i].path;
        if (path && strncmp(path, directory, strlen(directory)) == 0 && access(path, R_OK) != 0) {
            notices_add(&config->notices,
                        "%s: the files of TLS were not checked, since only the service can read %s",
                        files.list[i].setting, path);
            return true;
        }
    }
    return false;
}

static bool prepare(struct config *config, struct tls_context **tls, struct failure *failure)
{
    const struct settings *settings = &config->settings;
    if (settings->unix_socket && !unix_listener_check_path(settings->unix_socket, failure))
        return false;
    if (config->will_not_serve && note_hidden_credential(config))
        return tls_context_check_settings(settings, failure);
    return tls_context_load(tls, settings, &config->notices, failure);
}

bool entrances_prepare(struct config *config, struct tls_context **tls, struct failure *failure)
{
    *tls = NULL;
    if (prepare(config, tls, failure))
        return true;
    char *name = text_trimmed(failure->message, strcspn(failure->message, ":"));
    const char *origin = config_origin(config, settings_find(name));
    free(name);
    return origin && failure_set(failure, "%s: %s", origin, failure->message);
}

bool entrances_reload(const struct settings *settings, struct tls_context **tls, struct failure *failure)
{
    struct tls_files files = tls_files_of(settings);
    for (size_t i = 0; i < TLS_FILES; i++)
        if (!text_file_can_be_read_again(files.list[i].path, failure))
            return failure_set(failure, "%s: %s", files.list[i].setting, failure->message);
    struct notices notices = {0};
    bool is_loaded = tls_context_load(tls, settings, &notices, failure);
    if (is_loaded)
        notices_log(&notices);
    notices_free(&notices);
    return is_loaded;
}
