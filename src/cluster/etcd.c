#include "cluster/etcd.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "cluster/etcd_gateway.h"

struct etcd {
    struct arbiter arbiter;
    struct etcd_gateway *gateway;
    char *key, *encoded_key;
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

static char *to_base64(const char *text)
{
    unsigned char *encoded = memory_need(howmany(strlen(text), 3) * 4 + 1);
    EVP_EncodeBlock(encoded, (const unsigned char *)text, (int)strlen(text));
    return (char *)encoded;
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

/* A range is linearizable unless it asks for less. */
static void read_record(struct arbiter *arbiter)
{
    begin(etcd_of(arbiter), "/v3/kv/range", json_pack("{ss}", "key", etcd_of(arbiter)->encoded_key));
}

/* Either branch ends with a range. A key that is absent has the revision 0. */
static void swap_record(struct arbiter *arbiter, uint64_t revision, const struct group_record *record)
{
    const char *key = etcd_of(arbiter)->encoded_key;
    char *text = group_record_encode(record), *value = to_base64(text);
    begin(etcd_of(arbiter), "/v3/kv/txn",
          json_pack("{s[{ss ss ss so}] s[{s{ss ss}} {s{ss}}] s[{s{ss}}]}", "compare", "key", key, "target",
                    "MOD", "result", "EQUAL", "mod_revision", json_sprintf("%" PRIu64, revision), "success",
                    "request_put", "key", key, "value", value, "request_range", "key", key, "failure",
                    "request_range", "key", key));
    free(text);
    free(value);
}

static bool take_answer(struct arbiter *arbiter, struct arbiter_answer *answer)
{
    struct etcd *etcd = etcd_of(arbiter);
    pthread_mutex_lock(&etcd->lock);
    bool has_answer = etcd->has_answer;
    if (has_answer)
        *answer = etcd->answer;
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

static bool decode_value(const json_t *value, struct group_record *record)
{
    if (!json_is_string(value))
        return false;
    char *text = memory_need(json_string_length(value) + 1);
    bool is_sound = EVP_DecodeBlock((unsigned char *)text, (const unsigned char *)json_string_value(value),
                                    (int)json_string_length(value)) >= 0 &&
                    group_record_decode(record, bytes_of_string(text));
    free(text);
    return is_sound;
}

static bool understand(const struct etcd *etcd, const json_t *reply, struct arbiter_answer *answer)
{
    const json_t *responses = json_object_get(reply, "responses");
    const json_t *range =
        responses
            ? json_object_get(json_array_get(responses, json_array_size(responses) - 1), "response_range")
            : reply;
    const json_t *pair = json_array_get(json_object_get(range, "kvs"), 0);
    answer->arbiter_id = number_in(json_object_get(reply, "header"), "cluster_id");
    answer->revision = number_in(pair, "mod_revision");
    if (!answer->arbiter_id || !range || (pair && !answer->revision))
        return failure_set(&answer->failure, "the answer is not etcd's");
    return !pair || decode_value(json_object_get(pair, "value"), &answer->record) ||
           failure_set(&answer->failure, "its key %s holds no record of a baton group", etcd->key);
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
    free(etcd->encoded_key);
    free(etcd->key);
    free(etcd);
}

struct arbiter *etcd_open(const struct settings *settings, struct failure *failure)
{
    struct etcd_gateway *gateway = etcd_gateway_open(settings, failure);
    if (!gateway)
        return NULL;
    struct etcd *etcd = memory_need(sizeof *etcd);
    *etcd =
        (struct etcd){.arbiter = {.read = read_record, .swap = swap_record, .take_answer = take_answer},
                      .gateway = gateway,
                      .key = text_format("/baton/%s/groups/%u", settings->cluster_name, settings->node_group),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .has_work = PTHREAD_COND_INITIALIZER};
    etcd->encoded_key = to_base64(etcd->key);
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
