#include "blocks/rep/handshake.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <sys/random.h>
#include <xxhash.h>

void handshake_begin(struct link *link, const struct settings *settings, const struct node_identity *self)
{
    link->own_hello =
        (struct link_hello){.version_min = LINK_VERSION_MIN,
                            .version_max = LINK_VERSION_MAX,
                            .group = (uint16_t)settings->node_group,
                            .is_sharded = settings->sharded,
                            .purpose = link->purpose,
                            .name_hash = XXH3_64bits(settings->cluster_name, strlen(settings->cluster_name)),
                            .node = *self};
    if (getrandom(link->own_hello.nonce, LINK_NONCE_BYTES, 0) != LINK_NONCE_BYTES)
        link_break(link, "the system gives no random bytes");
    else if (!link->is_dialled && !*settings->cluster_secret &&
             !link->network->is_local(link->network, link->socket))
        link_refuse(link, false, "a node with no ClusterSecretFile takes no link from another machine");
    else if (!link->is_dialled)
        LINK_SEND(link, LINK_HELLO, link->own_hello);
}

static bool prove(struct link *link, const char *secret, bool is_by_dialler, uint8_t *proof)
{
    struct {
        struct link_hello dialler, dialled;
        uint8_t session[TLS_BINDING_BYTES];
        uint64_t is_by_dialler;
    } statement = {link->is_dialled ? link->own_hello : link->peer_hello,
                   link->is_dialled ? link->peer_hello : link->own_hello, .is_by_dialler = is_by_dialler};
    return ((!link->tls || tls_stream_bind(link->tls, statement.session)) &&
            HMAC(EVP_sha256(), secret, (int)strlen(secret), (const uint8_t *)&statement, sizeof statement,
                 proof, NULL)) ||
           link_break(link, "OpenSSL can't compute the proof that this node knows the cluster's secret");
}

static void send_proof(struct link *link, const struct settings *settings)
{
    uint8_t proof[LINK_PROOF_BYTES];
    if (prove(link, settings->cluster_secret, link->is_dialled, proof))
        LINK_SEND(link, LINK_PROOF, proof);
}

static void on_hello(struct link *link, const struct settings *settings)
{
    const struct link_hello *own = &link->own_hello, *peer = &link->peer_hello;
    const struct node_address *address = &peer->node.address;
    enum link_purpose purpose = link->is_dialled ? own->purpose : peer->purpose;
    if (peer->version_min > own->version_max || peer->version_max < own->version_min)
        link_refuse(link, false,
                    "one node speaks versions %u to %u of the link, and the other %u to %u; upgrade one "
                    "release at a time",
                    own->version_min, own->version_max, peer->version_min, peer->version_max);
    else if (peer->name_hash != own->name_hash ||
             (purpose == LINK_FOR_FOLLOWING && peer->group != own->group))
        link_refuse(link, false, "the two nodes differ in ClusterName or NodeGroup");
    else if (peer->is_sharded != own->is_sharded)
        link_refuse(link, false, "one of the two nodes has Sharded=true, and the other has not");
    else if (purpose > (own->is_sharded ? LINK_FOR_A_MOVE : LINK_FOR_FOLLOWING) || !peer->node.disk ||
             !memchr(address->text, '\0', sizeof address->text) ||
             !node_address_parse(&(struct node_address){0}, address->text))
        link_break(link, "its greeting is malformed");
    else if (link->is_dialled && !*settings->cluster_secret &&
             !link->network->is_local(link->network, link->socket))
        link_break(link, "it is on another machine, so this node needs a ClusterSecretFile");
    if (link_is_ending(link))
        return;
    link->stage = LINK_AWAITS_PROOF;
    if (link->is_dialled) {
        LINK_SEND(link, LINK_HELLO, link->own_hello);
        send_proof(link, settings);
    } else {
        link->purpose = purpose;
        link->address = *address;
    }
}

/* The node that was dialled proves itself last, so that a stranger gets nothing to try guesses on. */
static void on_proof(struct link *link, const struct settings *settings, const uint8_t *proof)
{
    uint8_t expected[LINK_PROOF_BYTES];
    if (!prove(link, settings->cluster_secret, !link->is_dialled, expected))
        return;
    if (CRYPTO_memcmp(proof, expected, sizeof expected) != 0) {
        link_refuse(link, false,
                    "the two nodes have different secrets; give both the same ClusterSecretFile");
        return;
    }
    link->stage = LINK_IS_OPEN;
    if (!link->is_dialled)
        send_proof(link, settings);
}

void handshake_on_message(struct link *link, const struct settings *settings, struct link_message *message)
{
    uint8_t proof[LINK_PROOF_BYTES];
    if (message->type != (link->stage == LINK_AWAITS_HELLO ? LINK_HELLO : LINK_PROOF))
        link_break(link, "it did not first prove that it knows the cluster's secret");
    else if (message->type == LINK_HELLO &&
             link_take_fields(link, message, &link->peer_hello, sizeof link->peer_hello))
        on_hello(link, settings);
    else if (message->type == LINK_PROOF && link_take_fields(link, message, proof, sizeof proof))
        on_proof(link, settings, proof);
}
