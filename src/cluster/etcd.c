#include "cluster/etcd.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/json_build.h"
#include "base/memory.h"
#include "base/text.h"
#include "cluster/etcd_gateway.h"
#include "protocol/resp_number.h"

#define MAP_NAME "slots"
#define GROUPS_NAME "groups/"

struct etcd {
    struct arbiter arbiter;
    struct etcd_gateway *gateway;
    char *prefix; /* of all the cluster's keys */
    unsigned group;
    bool is_sharded;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    json_t *request; /* NULL unless one waits for the thread */
    const char *path;
    bool has_answer, is_closing;
    struct arbiter_answer answer;
};

static struct etcd *etcd_of(struct arbiter *arbiter)
{
    return CONTAINER_OF(arbiter, struct etcd, arbiter);
}

/* Frees the text. */
static json_t *base64_json(char *text)
{
    unsigned char *encoded = memory_need(howmany(strlen(text), 3) * 4 + 1);
    EVP_EncodeBlock(encoded, (const unsigned char *)text, (int)strlen(text));
    json_t *json = json_string((const char *)encoded);
    free(encoded);
    free(text);
    return json;
}

/* NO_GROUP stands for the slot map. */
static json_t *key_json(const struct etcd *etcd, unsigned group)
{
    return base64_json(group == NO_GROUP ? text_format("%s" MAP_NAME, etcd->prefix)
                                         : text_format("%s" GROUPS_NAME "%u", etcd->prefix, group));
}

/* A range is linearizable unless it asks for less. */
static json_t *range_json(const struct etcd *etcd)
{
    if (!etcd->is_sharded)
        return json_pack("{so}", "key", key_json(etcd, etcd->group));
    char *end = text_format("%s", etcd->prefix);
    end[strlen(end) - 1]++;
    return json_pack("{so so}", "key", base64_json(text_format("%s", etcd->prefix)), "range_end",
                     base64_json(end));
}

/* A key that is absent has the revision 0. */
static json_t *comparison_json(const struct etcd *etcd, unsigned group, uint64_t revision)
{
    return json_pack("{so ss ss so}", "key", key_json(etcd, group), "target", "MOD", "result", "EQUAL",
                     "mod_revision", json_sprintf("%" PRIu64, revision));
}

/* Frees the value. */
static json_t *put_json(const struct etcd *etcd, unsigned group, char *value)
{
    return json_pack("{s{so so}}", "request_put", "key", key_json(etcd, group), "value", base64_json(value));
}

static void begin(struct etcd *etcd, const char *path, json_t *request)
{
    if (!request)
        memory_give_up(sizeof etcd->answer);
    pthread_mutex_lock(&etcd->lock);
    etcd->path = path;
    etcd->request = request;
    pthread_cond_signal(&etcd->has_work);
    pthread_mutex_unlock(&etcd->lock);
}

static void read_record(struct arbiter *arbiter)
{
    begin(etcd_of(arbiter), "/v3/kv/range", range_json(etcd_of(arbiter)));
}

/* Either branch ends with a range. */
static void begin_transaction(struct etcd *etcd, json_t *comparisons, json_t *changes)
{
    json_t *read = json_pack("{so}", "request_range", range_json(etcd));
    begin(etcd, "/v3/kv/txn",
          json_pack("{so so s[o]}", "compare", comparisons, "success",
                    json_with_item(changes, json_incref(read)), "failure", read));
}

static void swap_record(struct arbiter *arbiter, uint64_t revision, const struct group_record *record)
{
    struct etcd *etcd = etcd_of(arbiter);
    begin_transaction(etcd, json_pack("[o]", comparison_json(etcd, etcd->group, revision)),
                      json_pack("[o]", put_json(etcd, etcd->group, group_record_encode(record))));
}

static void swap_map(struct arbiter *arbiter, const struct map_swap *swap)
{
    struct etcd *etcd = etcd_of(arbiter);
    json_t *comparisons = json_pack("[oo]", comparison_json(etcd, NO_GROUP, swap->revision),
                                    comparison_json(etcd, etcd->group, swap->own_revision));
    json_t *changes = json_pack("[o]", put_json(etcd, NO_GROUP, slot_map_encode(&swap->map)));
    if (swap->other_group != NO_GROUP)
        comparisons =
            json_with_item(comparisons, comparison_json(etcd, swap->other_group, swap->other_revision));
    if (swap->deletes_other)
        changes = json_with_item(
            changes, json_pack("{s{so}}", "request_delete_range", "key", key_json(etcd, swap->other_group)));
    begin_transaction(etcd, comparisons, changes);
}

static bool take_answer(struct arbiter *arbiter, struct arbiter_answer *answer)
{
    struct etcd *etcd = etcd_of(arbiter);
    pthread_mutex_lock(&etcd->lock);
    bool has_answer = etcd->has_answer;
    if (has_answer)
        *answer = etcd->answer;
    etcd->answer.all = NULL;
    etcd->has_answer = false;
    pthread_mutex_unlock(&etcd->lock);
    return has_answer;
}

/* The gateway writes 64-bit numbers as text. */
static uint64_t number_in(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? strtoull(text, NULL, 10) : 0;
}

/* The caller frees it. It is empty if the member is no base64. */
static char *text_in(const json_t *pair, const char *name)
{
    const json_t *encoded = json_object_get(pair, name);
    char *text = memory_need(json_string_length(encoded) + 1);
    if (json_is_string(encoded) &&
        EVP_DecodeBlock((unsigned char *)text, (const unsigned char *)json_string_value(encoded),
                        (int)json_string_length(encoded)) < 0)
        *text = '\0';
    return text;
}

static bool take_group(const struct etcd *etcd, const char *name, uint64_t revision, const char *value,
                       struct arbiter_answer *answer)
{
    struct group_record record;
    int64_t number;
    if (!resp_number_parse(bytes_of_string(name), &number) || number < 0 || number >= GROUP_COUNT_MAX ||
        !group_record_decode(&record, bytes_of_string(value)))
        return false;
    if (answer->all)
        cluster_records_add_group(answer->all, (unsigned)number, revision, &record);
    if (number == etcd->group) {
        answer->revision = revision;
        answer->record = record;
    }
    return true;
}

/* It passes over keys that a later release may add. */
static bool take_pair(const struct etcd *etcd, const json_t *pair, struct arbiter_answer *answer)
{
    char *key = text_in(pair, "key"), *value = text_in(pair, "value");
    const char *name = key + MIN(strlen(key), strlen(etcd->prefix));
    uint64_t revision = number_in(pair, "mod_revision");
    bool is_sound = revision && *name;
    if (is_sound && strncmp(name, GROUPS_NAME, strlen(GROUPS_NAME)) == 0)
        is_sound = take_group(etcd, name + strlen(GROUPS_NAME), revision, value, answer) ||
                   failure_set(&answer->failure, "its key %s holds no record of a baton group", key);
    else if (is_sound && answer->all && strcmp(name, MAP_NAME) == 0)
        is_sound = cluster_records_add_map(answer->all, revision, bytes_of_string(value)) ||
                   failure_set(&answer->failure, "its key %s holds no slot map", key);
    free(key);
    free(value);
    return is_sound;
}

static bool understand(const struct etcd *etcd, const json_t *reply, struct arbiter_answer *answer)
{
    const json_t *responses = json_object_get(reply, "responses");
    const json_t *range =
        responses
            ? json_object_get(json_array_get(responses, json_array_size(responses) - 1), "response_range")
            : reply;
    const json_t *pairs = json_object_get(range, "kvs");
    answer->arbiter_id = number_in(json_object_get(reply, "header"), "cluster_id");
    answer->all = etcd->is_sharded ? cluster_records_create(json_array_size(pairs)) : NULL;
    failure_set(&answer->failure, "the answer is not etcd's");
    bool is_sound = answer->arbiter_id && range;
    for (size_t i = 0; is_sound && i < json_array_size(pairs); i++)
        is_sound = take_pair(etcd, json_array_get(pairs, i), answer);
    if (!is_sound) {
        free(answer->all);
        answer->all = NULL;
    }
    return is_sound;
}

static void *serve(void *argument)
{
    struct etcd *etcd = argument;
    pthread_setname_np(pthread_self(), "arbiter");
    pthread_mutex_lock(&etcd->lock);
    while (!etcd->is_closing) {
        json_t *request = etcd->request;
        const char *path = etcd->path;
        if (!request) {
            pthread_cond_wait(&etcd->has_work, &etcd->lock);
            continue;
        }
        etcd->request = NULL;
        pthread_mutex_unlock(&etcd->lock);

        struct arbiter_answer answer = {0};
        json_t *reply = etcd_gateway_post(etcd->gateway, path, request, &answer.failure);
        answer.has_failed = !reply || !understand(etcd, reply, &answer);
        json_decref(reply);
        json_decref(request);

        pthread_mutex_lock(&etcd->lock);
        etcd->answer = answer;
        etcd->has_answer = true;
        block_call(etcd->arbiter.caller);
    }
    pthread_mutex_unlock(&etcd->lock);
    return NULL;
}

static void destroy(struct etcd *etcd)
{
    etcd_gateway_close(etcd->gateway);
    json_decref(etcd->request);
    pthread_cond_destroy(&etcd->has_work);
    pthread_mutex_destroy(&etcd->lock);
    free(etcd->answer.all);
    free(etcd->prefix);
    free(etcd);
}

struct arbiter *etcd_open(const struct settings *settings, struct failure *failure)
{
    struct etcd_gateway *gateway = etcd_gateway_open(settings, failure);
    if (!gateway)
        return NULL;
    struct etcd *etcd = memory_need(sizeof *etcd);
    *etcd = (struct etcd){.arbiter = {.read = read_record,
                                      .swap = swap_record,
                                      .swap_map = swap_map,
                                      .take_answer = take_answer},
                          .gateway = gateway,
                          .prefix = text_format("/baton/%s/", settings->cluster_name),
                          .group = settings->node_group,
                          .is_sharded = settings->sharded,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_work = PTHREAD_COND_INITIALIZER};
    int error = pthread_create(&etcd->thread, NULL, serve, etcd);
    if (!error)
        return &etcd->arbiter;
    destroy(etcd);
    failure_set(failure, "can't start the thread that calls etcd: %s", strerror(error));
    return NULL;
}

void etcd_close(struct arbiter *arbiter)
{
    if (!arbiter)
        return;
    struct etcd *etcd = etcd_of(arbiter);
    pthread_mutex_lock(&etcd->lock);
    etcd->is_closing = true;
    pthread_cond_signal(&etcd->has_work);
    pthread_mutex_unlock(&etcd->lock);
    etcd_gateway_interrupt(etcd->gateway);
    pthread_join(etcd->thread, NULL);
    destroy(etcd);
}
