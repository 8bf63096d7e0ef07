#include "node/credentials.h"

#include <stdlib.h>

#include "base/text.h"
#include "commands/users_file.h"
#include "config/text_file.h"
#include "net/unix_listener.h"

static bool read_users(struct credentials *credentials, const struct settings *settings,
                       struct notices *notices, struct failure *failure)
{
    const struct users *users = credentials->users = users_file_read(settings->users_file, failure);
    if (!users)
        return failure_set(failure, "UsersFile: %s", failure->message);
    for (size_t i = 0; i < users->count && bind_addresses_are_reachable(&settings->bind_addresses) &&
                       !settings->tls_ca_file;
         i++)
        if (users->list[i].is_on && users->list[i].takes_any_password)
            notices_add(notices, "UsersFile: other machines can log in as %s with no password",
                        users->list[i].name);
    return true;
}

static bool prepare(struct credentials *credentials, struct config *config, struct failure *failure)
{
    const struct settings *settings = &config->settings;
    if (settings->unix_socket && !unix_listener_check_path(settings->unix_socket, failure))
        return false;
    if (settings->users_file && !config_hides_file(config, "UsersFile", settings->users_file) &&
        !read_users(credentials, settings, &config->notices, failure))
        return false;
    if (config_hides_file(config, "TlsCertFile", settings->tls_cert_file) ||
        config_hides_file(config, "TlsKeyFile", settings->tls_key_file) ||
        config_hides_file(config, "TlsCaFile", settings->tls_ca_file))
        return tls_context_check_settings(settings, failure);
    return tls_context_load(&credentials->tls, settings, &config->notices, failure);
}

bool credentials_prepare(struct credentials *credentials, struct config *config, struct failure *failure)
{
    if (prepare(credentials, config, failure))
        return true;
    char *name = text_trimmed(failure->message, strcspn(failure->message, ":"));
    config_locate(config, name, failure);
    free(name);
    return false;
}

static bool can_be_read_again(const struct settings *settings, struct failure *failure)
{
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + SETTING_COUNT; setting++)
        if (setting->change == CHANGES_BY_RELOAD &&
            !text_file_can_be_read_again(settings_text(settings, setting), failure))
            return failure_set(failure, "%s: %s", setting->name, failure->message);
    return true;
}

static bool read_password(struct credentials *credentials, const char *path, struct failure *failure)
{
    char *password = path ? text_file_read_password(path, failure) : text_format("%s", "");
    if (!password)
        return failure_set(failure, "PasswordFile: %s", failure->message);
    credentials->users = users_create_default(bytes_of_string(password));
    explicit_bzero(password, strlen(password));
    free(password);
    return true;
}

bool credentials_reload(struct credentials *credentials, const struct settings *settings,
                        struct failure *failure)
{
    struct notices notices = {0};
    bool is_loaded = can_be_read_again(settings, failure) &&
                     (settings->users_file ? read_users(credentials, settings, &notices, failure)
                                           : read_password(credentials, settings->password_file, failure)) &&
                     tls_context_load(&credentials->tls, settings, &notices, failure);
    if (is_loaded)
        notices_log(&notices);
    notices_free(&notices);
    return is_loaded;
}

void credentials_free(struct credentials *credentials)
{
    tls_context_free(credentials->tls);
    users_destroy(credentials->users);
    *credentials = (struct credentials){0};
}
