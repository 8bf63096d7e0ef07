#include "common/key_request.h"

#include "base/text.h"
#include "common/shards.h"

#include <stdlib.h>

/* A key needs more than one only while its slot moves. */
enum { REFERRALS_MAX = 5 };

static int ask(const struct key_request *request, baton_connection *connection)
{
    struct bytes key = request->key, value = request->value;
    if (request->kind == KEY_GET)
        return baton_get(connection, key.data, key.length, NULL, NULL);
    return request->kind == KEY_PUT ? baton_put(connection, key.data, key.length, value.data, value.length)
                                    : baton_del(connection, key.data, key.length);
}

static bool is_referral(int status)
{
    return status == BATON_OTHER_GROUP || status == BATON_NOT_PRIMARY;
}

/* NULL if the answer is final. Else the request has not run, and these are the hosts to ask: the whole group,
 * so that the search for its primary lasts through a failover. The caller frees them. */
static char *ask_for_referral(const struct key_request *request, baton_connection *connection)
{
    json_t *shards = shards_of(connection);
    int status = ask(request, connection);
    char *hosts = NULL;
    if (is_referral(status)) {
        const char *named = status == BATON_OTHER_GROUP ? baton_last_result(connection)->data : "";
        char *group = shards_hosts_of_key(shards, request->key);
        if (*named || *group)
            hosts = text_format("%s%s%s", named, *named ? "," : "", group);
        free(group);
    }
    json_decref(shards);
    return hosts;
}

/* It asks the same node again, whose greeting now tells where the groups are. */
static int follow_referrals(const struct key_request *request, struct target target,
                            const struct password *password, baton_connection **connection)
{
    target.describes_shards = true;
    char *hosts = text_format("%s", target.host);
    for (int i = 0; hosts && i <= REFERRALS_MAX; i++) {
        struct failure failure;
        target.host = hosts;
        baton_close(*connection);
        int exit_status = target_connect_with(&target, password, connection, &failure);
        free(hosts);
        if (exit_status != EXIT_OK)
            return cli_fail(exit_status, "%s%s",
                            i ? "the cluster is sharded, and the key's group failed: " : "", failure.message);
        hosts = ask_for_referral(request, *connection);
    }
    free(hosts);
    return EXIT_OK;
}

int key_request_run(const struct key_request *request, const struct target *target,
                    baton_connection **connection)
{
    struct password password;
    struct failure failure;
    *connection = NULL;
    if (!target_read_password(target, &password, &failure))
        return cli_fail(EXIT_WRONG_CALL, "%s", failure.message);
    int exit_status = target_connect_with(target, &password, connection, &failure);
    if (exit_status != EXIT_OK)
        return cli_fail(exit_status, "%s", failure.message);
    return is_referral(ask(request, *connection)) ? follow_referrals(request, *target, &password, connection)
                                                  : EXIT_OK;
}
