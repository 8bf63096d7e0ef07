#include "copy/peer.h"

#include "base/memory.h"
#include "base/text.h"

#include <baton/wire.h>
#include <stdlib.h>

/* Probes only read, so it does no harm if this key exists. */
#define PROBED_KEY WORD("baton:copy:probe")

enum { OLD_WORDS_MAX = 1024 * 1024 };

static bool is_about_slot(struct token error)
{
    return token_starts_with(error, "CLUSTERDOWN") || token_starts_with(error, "MOVED ") ||
           token_starts_with(error, "ASK ");
}

static struct token probe(struct peer *peer, const struct bytes *words, size_t count)
{
    struct token reply = resp_client_call(&peer->client, words, count);
    if (reply.type == TOKEN_ERROR && token_is_fatal(reply) && !is_about_slot(reply))
        return resp_client_expect(&peer->client, reply, TOKEN_STATUS);
    resp_client_skip(&peer->client, reply);
    return reply;
}

/* A user who may not touch the probed key may still use the command on others. */
static bool can(struct peer *peer, const struct bytes *words, size_t count)
{
    struct token reply = probe(peer, words, count);
    return reply.type != TOKEN_ERROR ||
           (token_starts_with(reply, "NOPERM") && !strstr((const char *)reply.text.data, " to run ")) ||
           token_starts_with(reply, "MOVED");
}

static void learn_abilities(struct peer *peer)
{
    peer->has_deadline_times = can(peer, WORDS(WORD("PEXPIRETIME"), PROBED_KEY));
    peer->has_memory_usage = can(peer, WORDS(WORD("MEMORY"), WORD("USAGE"), PROBED_KEY));
    peer->has_watch = can(peer, WORDS(WORD("WATCH"), PROBED_KEY)) && can(peer, WORDS(WORD("UNWATCH")));
    /* Where these are merely forbidden, a hash must fail rather than lose them in silence. */
    struct token reply =
        probe(peer, WORDS(WORD("HPEXPIRETIME"), PROBED_KEY, WORD("FIELDS"), WORD("1"), WORD("field")));
    peer->has_field_deadlines = reply.type != TOKEN_ERROR || !token_starts_with(reply, "ERR");
    /* So that the copy does not make every key look recently used. */
    probe(peer, WORDS(WORD("CLIENT"), WORD("NO-TOUCH"), WORD("ON")));
}

static void learn_limits(struct peer *peer)
{
    bool is_baton = info_text(peer->info, "baton_version:").length;
    char *setting = peer_setting(peer, "proto-max-bulk-len");
    peer->word_bytes_max = is_baton  ? BATON_VALUE_BYTES_MAX
                           : setting ? strtoull(setting, NULL, 10)
                                     : 512 * MIB;
    peer->words_max = is_baton || peer->version < REDIS_VERSION(7, 0) ? OLD_WORDS_MAX : INT32_MAX;
    free(setting);
}

bool peer_open(struct peer *peer, const struct transport_options *options, struct halt *halt)
{
    if (!resp_client_open(&peer->client, &peer->url, options, halt))
        return false;
    resp_client_send(&peer->client, WORDS(WORD("INFO")));
    peer->info = text_format("%s", (const char *)resp_client_take_string(&peer->client).data);
    char *end;
    long major = strtol((const char *)info_text(peer->info, "redis_version:").data, &end, 10);
    peer->version = (int)REDIS_VERSION(MIN(major, 1000), *end ? strtol(end + 1, NULL, 10) % 1000 : 0);
    learn_abilities(peer);
    learn_limits(peer);
    return !peer->client.is_broken;
}

bool peer_reconnect(struct peer *peer)
{
    const struct transport_options *options = peer->client.transport.options;
    int64_t database = peer->database;
    resp_client_close(&peer->client);
    peer->database = 0;
    return resp_client_open(&peer->client, &peer->url, options, peer->client.halt) &&
           peer_select(peer, database);
}

void peer_close(struct peer *peer)
{
    resp_client_close(&peer->client);
    url_free(&peer->url);
    free(peer->info);
}

bool peer_select(struct peer *peer, int64_t database)
{
    if (database == peer->database)
        return true;
    struct token reply = resp_client_call(&peer->client, WORDS(WORD("SELECT"), DECIMAL(database)));
    if (reply.type == TOKEN_ERROR && token_starts_with(reply, "ERR"))
        return false;
    resp_client_expect(&peer->client, reply, TOKEN_STATUS);
    peer->database = database;
    return true;
}

char *peer_setting(struct peer *peer, const char *name)
{
    struct resp_client *client = &peer->client;
    struct token reply = resp_client_call(client, WORDS(WORD("CONFIG"), WORD("GET"), bytes_of_string(name)));
    if (reply.type != TOKEN_ARRAY || reply.number != 2) {
        resp_client_skip(client, reply);
        return NULL;
    }
    resp_client_take_string(client);
    return text_format("%s", (const char *)resp_client_take_string(client).data);
}

void peer_ask_time(struct peer *peer)
{
    resp_client_send(&peer->client, WORDS(WORD("TIME")));
}

int64_t peer_take_time_ms(struct peer *peer)
{
    resp_client_take_array(&peer->client);
    uint64_t seconds = strtoull((const char *)resp_client_take_string(&peer->client).data, NULL, 10);
    return (int64_t)(seconds * 1000 +
                     strtoull((const char *)resp_client_take_string(&peer->client).data, NULL, 10) / 1000);
}

char *peer_info(struct peer *peer, const char *section)
{
    resp_client_send(&peer->client, WORDS(WORD("INFO"), bytes_of_string(section)));
    return text_format("%s", (const char *)resp_client_take_string(&peer->client).data);
}

struct bytes info_text(const char *info, const char *opening)
{
    for (const char *at = info; (at = strstr(at, opening)); at++)
        if (at == info || at[-1] == '\n')
            return bytes_of(at + strlen(opening), strcspn(at + strlen(opening), "\r\n"));
    return WORD("");
}

int64_t info_number(const char *info, const char *opening)
{
    return strtoll((const char *)info_text(info, opening).data, NULL, 10);
}

struct census peer_census(struct peer *peer)
{
    static const char LINE[] = "\ndb", KEYS[] = ":keys=";
    struct census census = {0};
    char *info = peer_info(peer, "keyspace");
    for (char *at = info; (at = strstr(at, LINE));) {
        struct database_size size = {.number = strtoll(at + strlen(LINE), &at, 10)};
        if (strncmp(at, KEYS, strlen(KEYS)) != 0 || (size.keys = strtoll(at + strlen(KEYS), NULL, 10)) <= 0)
            continue;
        if (peer->url.database != URL_ALL_DATABASES && peer->url.database != size.number) {
            census.other_keys += size.keys;
            continue;
        }
        census.databases = memory_need_resize(census.databases, (census.count + 1) * sizeof size);
        census.databases[census.count++] = size;
        census.keys += size.keys;
    }
    free(info);
    return census;
}
