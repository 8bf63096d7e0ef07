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
    struct resp_client *from = &migration->from.client, *to = &migration->to.client;
    char name[48];
    snprintf(name, sizeof name, "baton-copy-%" PRIu64, clock_read_ns(CLOCK_REALTIME));
    if (resp_client_call(to, WORDS(WORD("CLIENT"), WORD("SETNAME"), bytes_of_string(name))).type !=
        TOKEN_STATUS)
        return true;
    int64_t id = resp_client_call(to, WORDS(WORD("CLIENT"), WORD("ID"))).number;
    struct token list = resp_client_call(from, WORDS(WORD("CLIENT"), WORD("LIST"), WORD("ID"), DECIMAL(id)));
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

static bool check_source_share(struct migration *migration, bool is_from_one_node)
{
    struct share *share = &migration->from_share;
    const char *label = migration->from.url.label;
    share_ask(share, &migration->from);
    if (share->is_in_cluster && is_replica(&migration->from))
        return halt_set(&migration->halt, EXIT_WRONG_CALL,
                        "%s is a replica in a cluster; copy from its primary", label);
    if (!share_is_whole(share) && !is_from_one_node)
        return halt_set(
            &migration->halt, EXIT_WRONG_CALL,
            "%s is a node of a cluster, and has only its share of the keys. Copy each primary in turn, "
            "with --from-one-node --replace",
            label);
    return !share->is_moving || halt_set(&migration->halt, EXIT_WRONG_CALL,
                                         "slots are moving to or from %s; wait until they are not", label);
}

static bool check_target_share(struct migration *migration)
{
    struct share *share = &migration->to_share;
    const char *label = migration->to.url.label;
    share_ask(share, &migration->to);
    if (!share->is_known)
        return halt_set(
            &migration->halt, EXIT_WRONG_CALL,
            "%s is a node of a cluster, and does not tell its slots. Allow the user CLUSTER NODES", label);
    if (share_is_whole(share) && !share->is_moving)
        return true;
    bool is_baton = info_text(migration->to.info, "baton_version:").length;
    return halt_set(
        &migration->halt, EXIT_WRONG_CALL,
        "%s is a node of a cluster with %u of the %d slots, and would not take all keys. Copy to a "
        "primary that has all slots, and spread them afterwards%s",
        label, slot_set_count(&share->slots), SLOT_COUNT,
        is_baton ? " with `baton cluster rebalance`. Its --drain GROUP takes a group's slots away first"
                 : "");
}

static bool check_databases_fit_cluster(struct migration *migration)
{
    if (!migration->to_share.is_in_cluster || migration->to.url.database == 0)
        return true;
    int64_t other = migration->from.url.database == URL_ALL_DATABASES ? 0 : migration->to.url.database;
    struct census census = peer_census(&migration->from);
    for (size_t i = 0; i < census.count && !other; i++)
        other = census.databases[i].number;
    free(census.databases);
    return !other ||
           halt_set(&migration->halt, EXIT_WRONG_CALL,
                    "%s is a node of a cluster, which has only database 0, so it can't take database %" PRId64
                    ". To copy one database, end FROM in its number, such as /%" PRId64 ", and TO in /0",
                    migration->to.url.label, other, other);
}

static bool check_database(struct peer *peer)
{
    return peer->url.database == URL_ALL_DATABASES || peer_select(peer, peer->url.database) ||
           halt_set(peer->client.halt, EXIT_WRONG_CALL, "%s has no database %" PRId64, peer->url.label,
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
        cli_notice("FROM's address names database %" PRId64 ", which leaves out %" PRId64 " key%s in others",
                   from->url.database, census.other_keys, print_plural((uint64_t)census.other_keys));
    if (!from->has_watch)
        cli_notice("FROM does not allow WATCH, so a large key that changes while it is read goes unnoticed");
}

bool preflight_check(struct migration *migration, struct preflight_options options)
{
    if (check_source_share(migration, options.is_from_one_node) &&
        check_identities(migration, options.writes) && check_target_share(migration) &&
        check_databases_fit_cluster(migration) && check_database(&migration->from) &&
        check_database(&migration->to))
        give_notices(migration);
    return !migration_is_halted(migration);
}
