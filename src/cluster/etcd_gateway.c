#include "cluster/etcd_gateway.h"

#include <curl/curl.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/cluster_settings.h"

enum { HTTP_OK = 200, HTTP_UNAUTHORIZED = 401 };
/* A member that is cut off must not use up a failover's time. A login hashes the password, slowly. */
enum { CONNECT_TIMEOUT_MS = 500, CALL_TIMEOUT_MS = 1000, SLOW_CALL_TIMEOUT_MS = 5000 };

struct etcd_gateway {
    const struct settings *settings;
    struct arbiter_urls urls;
    size_t turn; /* the member that answered last */
    bool has_failed;
    char *token;
    CURLM *multi;
    CURL *curl;
    atomic_bool is_interrupted;
    struct buffer reply;
    char error[CURL_ERROR_SIZE];
};

static size_t gather(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *reply = context;
    buffer_append(reply, bytes_of(bytes, size * count));
    return reply->failed || reply->length > ETCD_REPLY_BYTES_MAX ? 0 : size * count;
}

struct etcd_gateway *etcd_gateway_open(const struct settings *settings, struct failure *failure)
{
    struct etcd_gateway *gateway = memory_need(sizeof *gateway);
    gateway->settings = settings;
    CURL *curl = gateway->curl = curl_easy_init();
    gateway->multi = curl_multi_init();
    if (!cluster_settings_parse_urls(&gateway->urls, settings->arbiter, failure) ||
        ((!curl || !gateway->multi) &&
         !failure_set(failure, "can't set libcurl up, for the calls to etcd"))) {
        etcd_gateway_close(gateway);
        return NULL;
    }
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, gateway->error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, gather);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &gateway->reply);
    if (settings->arbiter_ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, settings->arbiter_ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    return gateway;
}

void etcd_gateway_close(struct etcd_gateway *gateway)
{
    curl_easy_cleanup(gateway->curl);
    curl_multi_cleanup(gateway->multi);
    buffer_free(&gateway->reply);
    free(gateway->token);
    free(gateway);
}

void etcd_gateway_interrupt(struct etcd_gateway *gateway)
{
    atomic_store(&gateway->is_interrupted, true);
    curl_multi_wakeup(gateway->multi);
}

static CURLcode perform(struct etcd_gateway *gateway)
{
    int running = curl_multi_add_handle(gateway->multi, gateway->curl) == CURLM_OK;
    while (running && !atomic_load(&gateway->is_interrupted) &&
           curl_multi_perform(gateway->multi, &running) == CURLM_OK && running)
        curl_multi_poll(gateway->multi, NULL, 0, CALL_TIMEOUT_MS, NULL);
    const CURLMsg *end = curl_multi_info_read(gateway->multi, &(int){0});
    CURLcode code = end ? end->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(gateway->multi, gateway->curl);
    return code;
}

/* Without `hasleader`, a member that has no quorum takes seconds to refuse. */
static struct curl_slist *list_headers(const struct etcd_gateway *gateway)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Grpc-Metadata-hasleader: true");
    char *authorization = text_format("Authorization: %s", gateway->token ? gateway->token : "");
    if (headers && gateway->token)
        curl_slist_append(headers, authorization);
    free(authorization);
    return headers;
}

/* `*status` is HTTP's, or 0. After all members have failed, each gets more time. */
static json_t *exchange(struct etcd_gateway *gateway, const char *path, const json_t *request, bool is_slow,
                        long *status, struct failure *failure)
{
    const char *member = gateway->urls.list[gateway->turn];
    char *url = text_format("%s%s", member, path), *body = json_dumps(request, JSON_COMPACT);
    struct curl_slist *headers = list_headers(gateway);
    is_slow |= gateway->has_failed;
    buffer_clear(&gateway->reply);
    *gateway->error = '\0';
    curl_easy_setopt(gateway->curl, CURLOPT_URL, url);
    curl_easy_setopt(gateway->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(gateway->curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(gateway->curl, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)(is_slow ? CALL_TIMEOUT_MS : CONNECT_TIMEOUT_MS));
    curl_easy_setopt(gateway->curl, CURLOPT_TIMEOUT_MS,
                     (long)(is_slow ? SLOW_CALL_TIMEOUT_MS : CALL_TIMEOUT_MS));
    CURLcode code = body && headers ? perform(gateway) : CURLE_OUT_OF_MEMORY;
    *status = 0;
    if (code == CURLE_OK)
        curl_easy_getinfo(gateway->curl, CURLINFO_RESPONSE_CODE, status);
    curl_slist_free_all(headers);
    free(body);
    free(url);

    json_t *reply =
        *status ? json_loadb((const char *)gateway->reply.data, gateway->reply.length, 0, NULL) : NULL;
    if (reply && *status == HTTP_OK)
        return reply;
    const char *message = json_string_value(json_object_get(reply, "message"));
    if (gateway->reply.length > ETCD_REPLY_BYTES_MAX)
        failure_set(
            failure,
            "%s: its answer is larger than %zu MiB; delete the keys under /baton/%s/ that are not baton's",
            member, ETCD_REPLY_BYTES_MAX / MIB, gateway->settings->cluster_name);
    else if (!*status)
        failure_set(failure, "%s: %s", member, *gateway->error ? gateway->error : curl_easy_strerror(code));
    else
        failure_set(failure, "%s: %s (HTTP %ld)", member, message ? message : "the answer is not etcd's",
                    *status);
    json_decref(reply);
    return NULL;
}

static bool log_in(struct etcd_gateway *gateway, struct failure *failure)
{
    const struct settings *settings = gateway->settings;
    free(gateway->token);
    gateway->token = NULL;
    json_t *request =
        json_pack("{ss ss}", "name", settings->arbiter_user, "password", settings->arbiter_password);
    json_t *reply = exchange(gateway, "/v3/auth/authenticate", request, true, &(long){0}, failure);
    const char *token = json_string_value(json_object_get(reply, "token"));
    if (token)
        gateway->token = text_printable(token);
    else if (reply)
        failure_set(failure, "%s: it gave no token for ArbiterUser", gateway->urls.list[gateway->turn]);
    json_decref(reply);
    json_decref(request);
    return gateway->token;
}

/* A token runs out, and ends with any change to etcd's users. etcd's versions refuse such a token with
 * different codes, so any refusal leads to a new login. */
static json_t *ask_member(struct etcd_gateway *gateway, const char *path, const json_t *request,
                          struct failure *failure)
{
    long status = HTTP_UNAUTHORIZED;
    bool needs_login = gateway->settings->arbiter_user;
    json_t *reply =
        needs_login && !gateway->token ? NULL : exchange(gateway, path, request, false, &status, failure);
    if (!reply && needs_login && status && log_in(gateway, failure))
        reply = exchange(gateway, path, request, false, &status, failure);
    return reply;
}

json_t *etcd_gateway_post(struct etcd_gateway *gateway, const char *path, const json_t *request,
                          struct failure *failure)
{
    json_t *reply = NULL;
    for (size_t tries = 0; !reply && tries < gateway->urls.count; tries++)
        if (!(reply = ask_member(gateway, path, request, failure)))
            gateway->turn = (gateway->turn + 1) % gateway->urls.count;
    gateway->has_failed = !reply;
    return reply;
}
