#include "config/cluster_settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "config/node_address.h"

enum { NAME_BYTES_MAX = 64, SECRET_BYTES_ADVISED = 16 };

static const char *const NEED_AN_ARBITER[] = {
    "ArbiterUser",     "ArbiterPasswordFile", "ArbiterCaFile",    "ClusterSecretFile",
    "ClusterName",     "NodeGroup",           "AdvertiseAddress", "MinInSync",
    "FailoverTimeout", "BackupReads",         "Sharded"};

static bool add_url(struct arbiter_urls *urls, char *url, struct failure *failure)
{
    bool is_secure = strncasecmp(url, "https://", strlen("https://")) == 0;
    bool has_scheme = is_secure || strncasecmp(url, "http://", strlen("http://")) == 0;
    char *host = has_scheme ? strchr(url, ':') + strlen("://") : url;
    if (*host && host[strlen(host) - 1] == '/')
        host[strlen(host) - 1] = '\0';
    struct node_address address;
    if (!node_address_parse(&address, host))
        return failure_set(failure,
                           "Arbiter: give etcd's client URLs with commas between them, each as "
                           "http://HOST:PORT or https://HOST:PORT; number %zu is not of that form",
                           urls->count + 1);
    if (urls->count == ARBITER_URLS_MAX)
        return failure_set(failure, "Arbiter: give at most %d URLs", ARBITER_URLS_MAX);
    snprintf(urls->list[urls->count++], ARBITER_URL_BYTES, "http%s://%s", is_secure ? "s" : "", address.text);
    return true;
}

bool cluster_settings_parse_urls(struct arbiter_urls *urls, const char *text, struct failure *failure)
{
    urls->count = 0;
    bool is_added = true;
    for (char *url; is_added && (url = text_take_item(&text)); free(url))
        is_added = add_url(urls, url, failure);
    return is_added;
}

static bool check_login(struct config *config, struct failure *failure)
{
    struct settings *settings = &config->settings;
    if (!settings->arbiter_user != !settings->arbiter_password_file)
        return config_refuse(config, settings->arbiter_user ? "ArbiterUser" : "ArbiterPasswordFile", failure,
                             "set both ArbiterUser and ArbiterPasswordFile, or neither");
    const char *ca_file = settings->arbiter_ca_file;
    if (ca_file && !config_hides_file(config, "ArbiterCaFile", ca_file) && access(ca_file, R_OK) != 0)
        return config_refuse(config, "ArbiterCaFile", failure, "can't read %s: %s", ca_file, strerror(errno));
    return config_read_secret(config, "ArbiterPasswordFile", settings->arbiter_password, failure);
}

static bool is_wildcard(const struct bind_address *address)
{
    return strcmp(address->text, "0.0.0.0") == 0 || strcmp(address->text, "::") == 0;
}

static bool check_address(const struct config *config, struct failure *failure)
{
    const struct settings *settings = &config->settings;
    if (settings->advertise_address)
        return node_address_parse(&(struct node_address){0}, settings->advertise_address) ||
               config_refuse(config, "AdvertiseAddress", failure,
                             "write it as HOST:PORT, such as 10.0.0.1:7186 or [fd00::1]:7186");
    return !is_wildcard(&settings->bind_addresses.list[0]) ||
           config_refuse(config, "BindAddress", failure,
                         "its first address is a wildcard, which other nodes can't connect to; set "
                         "AdvertiseAddress too");
}

/* Whoever can join gets all data. So on loopback, the clients' password stands in for a missing secret. */
static bool check_secret(struct config *config, struct failure *failure)
{
    struct settings *settings = &config->settings;
    if (settings->cluster_secret_file) {
        if (!config_read_secret(config, "ClusterSecretFile", settings->cluster_secret, failure))
            return false;
        if (*settings->cluster_secret && strlen(settings->cluster_secret) < SECRET_BYTES_ADVISED)
            notices_add(&config->notices,
                        "ClusterSecretFile: a secret of under %d bytes can be guessed; "
                        "`openssl rand -hex 32` makes a good one",
                        SECRET_BYTES_ADVISED);
        return true;
    }
    if (bind_addresses_are_reachable(&settings->bind_addresses))
        return config_refuse(
            config, "Arbiter", failure,
            "other machines can reach this node, so its group needs a secret; set ClusterSecretFile too");
    memcpy(settings->cluster_secret, settings->password, settings->password_length);
    if (settings->users_file)
        notices_add(
            &config->notices,
            "without ClusterSecretFile, any program on this machine can join the group and read all data");
    return true;
}

bool cluster_settings_resolve(struct config *config, struct failure *failure)
{
    const struct settings *settings = &config->settings;
    if (!settings->arbiter) {
        for (size_t i = 0; i < COUNT_OF(NEED_AN_ARBITER); i++)
            if (config_origin(config, settings_find(NEED_AN_ARBITER[i])))
                notices_add(&config->notices, "%s is ignored, because there is no Arbiter",
                            NEED_AN_ARBITER[i]);
        return true;
    }
    struct arbiter_urls urls;
    if (!cluster_settings_parse_urls(&urls, settings->arbiter, failure))
        return config_locate(config, "Arbiter", failure);
    if (settings->durability != DURABILITY_COMMIT)
        return config_refuse(config, "Durability", failure, "a node with an Arbiter needs Durability=commit");
    const char *name = settings->cluster_name;
    if (!name || name[strspn(name, HOST_NAME_CHARACTERS)] || strlen(name) > NAME_BYTES_MAX)
        return config_refuse(config, "ClusterName", failure,
                             "use 1 to 64 letters, digits, dots, hyphens and underscores");
    return check_login(config, failure) && check_address(config, failure) && check_secret(config, failure);
}
