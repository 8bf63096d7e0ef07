#include "copy/subscription.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define SETTING "notify-keyspace-events"
#define CHANGED_BYTES_MAX (32 * MIB)

/* A source that is written without a pause must not keep the copy from its other work. */
enum { EVENTS_IN_A_POLL_MAX = 100000 };

static bool covers_all_changes(const char *letters)
{
    static const char CLASSES[] = "g$lshzxet";
    return strchr(letters, 'A') || strspn(CLASSES, letters) == strlen(CLASSES);
}

static bool change_setting(struct peer *source, const char *letters)
{
    struct token reply = resp_client_call(
        &source->client, WORDS(WORD("CONFIG"), WORD("SET"), WORD(SETTING), bytes_of_string(letters)));
    return reply.type == TOKEN_STATUS ||
           halt_set(source->client.halt, EXIT_FAILED, "can't set " SETTING " at %s: %s", source->url.label,
                    (const char *)reply.text.data);
}

static bool enable_events(struct subscription *subscription, bool has_channel)
{
    struct peer *source = subscription->source;
    char *letters = text_format("%sA%s", subscription->setting, has_channel ? "" : "E");
    subscription->former_setting = subscription->setting;
    bool is_changed = change_setting(source, letters);
    free(letters);
    subscription->setting = is_changed ? peer_setting(source, SETTING) : NULL;
    /* After a lost connection, the change may have been made all the same. */
    if (!is_changed && !source->client.is_broken) {
        free(subscription->former_setting);
        subscription->former_setting = NULL;
    }
    return is_changed;
}

static bool ensure_events(struct subscription *subscription, bool may_enable)
{
    struct peer *source = subscription->source;
    const char *letters = subscription->setting = peer_setting(source, SETTING);
    if (!letters && may_enable)
        return halt_set(source->client.halt, EXIT_WRONG_CALL,
                        "%s does not allow CONFIG. Set " SETTING " to EA by its own means, and leave out "
                        "--enable-events",
                        source->url.label);
    if (!letters) {
        if (!source->client.is_broken)
            cli_notice("%s does not allow CONFIG, so make sure that its " SETTING " has E and A",
                       source->url.label);
        return true;
    }
    subscription->is_by_key = strchr(letters, 'K') && !strchr(letters, 'E');
    bool has_channel = strpbrk(letters, "KE");
    if (has_channel && covers_all_changes(letters))
        return true;
    if (may_enable)
        return enable_events(subscription, has_channel);
    return halt_set(source->client.halt, EXIT_WRONG_CALL,
                    "--follow needs all keyspace events, but %s has " SETTING " \"%s\". Set it to EA, or add "
                    "--enable-events, which does so until the copy ends",
                    source->url.label, letters);
}

static bool subscribe(struct subscription *subscription)
{
    struct peer *source = subscription->source;
    struct resp_client *client = &subscription->client;
    const char *kind = subscription->is_by_key ? "keyspace" : "keyevent";
    char *pattern = source->url.database == URL_ALL_DATABASES
                        ? text_format("__%s@*__:*", kind)
                        : text_format("__%s@%" PRId64 "__:*", kind, source->url.database);
    subscription->loss.status = EXIT_OK;
    resp_client_close(client);
    resp_client_open(client, &source->url, subscription->options, &subscription->loss);
    resp_client_skip(
        client, resp_client_expect(
                    client, resp_client_call(client, WORDS(WORD("PSUBSCRIBE"), bytes_of_string(pattern))),
                    TOKEN_ARRAY));
    free(pattern);
    return !client->is_broken ||
           halt_set(source->client.halt, subscription->loss.status, "%s", subscription->loss.failure.message);
}

bool subscription_start(struct subscription *subscription, struct peer *source,
                        const struct transport_options *options, bool may_enable_events)
{
    *subscription = (struct subscription){source, options, .changed.bytes_max = CHANGED_BYTES_MAX};
    return ensure_events(subscription, may_enable_events) && subscribe(subscription);
}

/* On a connection of its own, since the copy's may be broken. What someone else has set meanwhile stays. */
static bool restore_setting(const struct subscription *subscription)
{
    struct halt halt = {0};
    struct peer source = {.url = subscription->source->url};
    resp_client_open(&source.client, &source.url, subscription->options, &halt);
    char *letters = peer_setting(&source, SETTING);
    if (!letters || !subscription->setting || strcmp(letters, subscription->setting) == 0)
        change_setting(&source, subscription->former_setting);
    free(letters);
    resp_client_close(&source.client);
    if (halt.status != EXIT_OK)
        cli_notice("FROM's " SETTING " is still changed; set it back to \"%s\": %s",
                   subscription->former_setting, halt.failure.message);
    return halt.status == EXIT_OK;
}

bool subscription_stop(struct subscription *subscription)
{
    resp_client_close(&subscription->client);
    key_set_clear(&subscription->changed);
    bool is_restored = !subscription->former_setting || restore_setting(subscription);
    free(subscription->setting);
    free(subscription->former_setting);
    return is_restored;
}

static void remember(struct subscription *subscription, int64_t database, struct bytes key)
{
    if (!subscription->gap && !key_set_add(&subscription->changed, database, key))
        subscription->gap = "keys changed faster than they could be copied";
}

void subscription_note_change(struct subscription *subscription, int64_t database, struct bytes key)
{
    subscription->writes++;
    remember(subscription, database, key);
}

static void note_event(struct subscription *subscription, int64_t database, struct bytes event,
                       struct bytes key)
{
    /* The copy's own reads cause these. */
    if (bytes_equal(event, WORD("keymiss")))
        return;
    subscription->events++;
    /* The target may not have that deadline: for one that is set in the past, Valkey sends only this. */
    if (bytes_equal(event, WORD("expired")))
        remember(subscription, database, key);
    else
        subscription_note_change(subscription, database, key);
}

/* Returns whether it was the answer to a PING. */
static bool take_message(struct subscription *subscription)
{
    struct resp_client *client = &subscription->client;
    int64_t length = resp_client_take_array(client);
    resp_client_take_string(client);
    resp_client_take_string(client);
    if (length != 4)
        return true;
    struct buffer channel = {0};
    struct bytes text = resp_client_take_string(client);
    buffer_append_needed(&channel, bytes_of(text.data, text.length + 1));
    struct bytes payload = resp_client_take_string(client);

    /* Any client may publish on a channel that only looks like an event's. */
    char *number = strchr((char *)channel.data, '@'), *end = NULL;
    int64_t database = number ? strtoll(number + 1, &end, 10) : -1;
    if (database >= 0 && strncmp(end, "__:", 3) == 0 && !client->is_broken) {
        struct bytes suffix = bytes_of(end + 3, text.length - (size_t)(end + 3 - (char *)channel.data));
        if (subscription->is_by_key)
            note_event(subscription, database, payload, suffix);
        else
            note_event(subscription, database, suffix, payload);
    }
    buffer_free(&channel);
    return false;
}

void subscription_poll(struct subscription *subscription)
{
    for (int i = 0; i < EVENTS_IN_A_POLL_MAX && resp_client_has_input(&subscription->client); i++)
        take_message(subscription);
}

void subscription_sync(struct subscription *subscription)
{
    struct peer *source = subscription->source;
    char *letters = subscription->setting ? peer_setting(source, SETTING) : NULL;
    if (letters && (!covers_all_changes(letters) || !strchr(letters, subscription->is_by_key ? 'K' : 'E')))
        halt_set(source->client.halt, EXIT_FAILED,
                 "%s no longer tells of all changes: " SETTING " is now \"%s\"", source->url.label, letters);
    free(letters);

    resp_client_send(&subscription->client, WORDS(WORD("PING")));
    while (!take_message(subscription))
        continue;
    if (subscription->client.is_broken && subscribe(subscription))
        subscription->gap = "the connection for FROM's events was lost, as happens when it falls behind";
}

bool subscription_is_filling(const struct subscription *subscription)
{
    return subscription->changed.bytes > CHANGED_BYTES_MAX / 4;
}
