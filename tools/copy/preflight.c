#include "copy/preflight.h"

#include "base/clock.h"
#include "common/print.h"

#include <inttypes.h>
#include <stdlib.h>

enum { CLOCK_SKEW_MS_MAX = 1000 };

static bool agree_on(const struct migration *migration, const char *opening)
{
    return bytes_equal(info_text(migration->from.info, opening), info_text(migration->to.info, opening));
}

static bool is_replica(const struct peer *peer)
{
    struct bytes role = info_text(peer->info, "role:");
    return role.length && !bytes_equal(role, WORD("master"));
}

/* True also if FROM won't tell. */
static bool sees_connection_to_target(struct migration *migration)
{
    struct talk *from = &migration->from.talk, *to = &migration->to.talk;
    char name[48];
    snprintf(name, sizeof name, "baton-copy-%" PRIu64, clock_read_ns(CLOCK_REALTIME));
    if (talk_call(to, WORDS(WORD("CLIENT"), WORD("SETNAME"), bytes_of_string(name))).type != TOKEN_STATUS)
        return true;
    int64_t id = talk_call(to, WORDS(WORD("CLIENT"), WORD("ID"))).number;
    struct token list = talk_call(from, WORDS(WORD("CLIENT"), WORD("LIST"), WORD("ID"), DECIMAL(id)));
    return id == 0 || list.type != TOKEN_STRING || strstr((const char *)list.text.data, name);
}

/* Addresses can't tell, since a server has many. Without a run_id, two in containers look alike. */
static bool is_one_server(struct migration *migration)
{
    return agree_on(migration, "run_id:") && agree_on(migration, "process_id:") &&
           agree_on(migration, "tcp_port:") &&
           (info_text(migration->from.info, "run_id:").length || sees_connection_to_target(migration));
}

static bool check_identities(struct migration *migration, bool writes)
{
    struct peer *from = &migration->from, *to = &migration->to;
    bool is_one_database = from->url.database == to->url.database;
    if (is_one_database && is_one_server(migration))
        return halt_set(&migration->halt, EXIT_WRONG_CALL, "%s and %s are the same server", from->url.label,
                        to->url.label);
    if (writes && is_replica(to))
        return halt_set(&migration->halt, EXIT_WRONG_CALL, "%s is a replica; copy to its primary",
                        to->url.label);
    if (writes && is_one_database && is_replica(from) && info_text(from->info, "master_replid:").length &&
        agree_on(migration, "master_replid:"))
        return halt_set(&migration->halt, EXIT_WRONG_CALL,
                        "%s is a replica of %s, so they have the same keys", from->url.label, to->url.label);
    return true;
}

static bool check_clusters(struct migration *migration, bool is_from_one_node)
{
    if (info_number(migration->from.info, "cluster_enabled:") && !is_from_one_node)
        return halt_set(
            &migration->halt, EXIT_WRONG_CALL,
            "%s is a node of a cluster, and has only its share of the keys. Copy each primary in turn, "
            "with --from-one-node --replace",
            migration->from.url.label);
    return !info_number(migration->to.info, "cluster_enabled:") ||
           halt_set(&migration->halt, EXIT_WRONG_CALL,
                    "%s is a node of a cluster, and would not take all keys", migration->to.url.label);
}

static bool check_database(struct peer *peer)
{
    return peer->url.database == URL_ALL_DATABASES || peer_select(peer, peer->url.database) ||
           halt_set(peer->talk.halt, EXIT_WRONG_CALL, "%s has no database %" PRId64, peer->url.label,
                    peer->url.database);
}

static int64_t time_at(struct peer *peer)
{
    peer_ask_time(peer);
    return peer_take_time_ms(peer);
}

static void give_notices(struct migration *migration)
{
    struct peer *from = &migration->from;
    int64_t before_ms = time_at(from), to_ms = time_at(&migration->to), after_ms = time_at(from);
    struct census census = peer_census(from);
    free(census.databases);
    if (migration_is_halted(migration))
        return;
    double skew_ms = MAX((double)before_ms - (double)to_ms, (double)to_ms - (double)after_ms);
    if (skew_ms > CLOCK_SKEW_MS_MAX)
        cli_notice("TO's clock is %s %s FROM's, and keys will expire by it",
                   quantity_duration(skew_ms * (double)NS_PER_MS).text,
                   to_ms > after_ms ? "ahead of" : "behind");
    if (census.other_keys)
        cli_notice("FROM's address names database %" PRId64 ", which leaves out %" PRId64 " keys in others",
                   from->url.database, census.other_keys);
    if (!from->has_watch)
        cli_notice("FROM does not allow WATCH, so a large key that changes while it is read goes unnoticed");
}

bool preflight_check(struct migration *migration, struct preflight_wishes wishes)
{
    if (check_clusters(migration, wishes.is_from_one_node) && check_identities(migration, wishes.writes) &&
        check_database(&migration->from) && check_database(&migration->to))
        give_notices(migration);
    return !migration_is_halted(migration);
}
