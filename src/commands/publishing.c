/* PUBLISH and PUBSUB. They run as commands on data do, so they keep their place in an EXEC or a script. */
#include <baton/wire.h>

#include "base/progress.h"
#include "commands/access.h"
#include "commands/families.h"
#include "commands/scan_options.h"
#include "protocol/resp_reply.h"

struct channel_listing {
    struct bytes pattern;
    struct buffer names;
    size_t count;
};

/* Its epoch is that of its connection's replies so far, which only send knows. */
int publishing_publish(struct access *access, const struct call *call, struct buffer *reply)
{
    struct keyspace *keyspace = access->keyspace;
    struct bytes arguments = call->arguments;
    struct key_name channel = topic_name(&keyspace->store->hasher, command_topic_kind(call->command),
                                         resp_arguments_take(&arguments));
    if (channel.key.length > BATON_KEY_BYTES_MAX)
        return reply_error(reply, TOPIC_NAME_TOO_LONG, BATON_KEY_BYTES_MAX >> 10);
    size_t count = topics_count_receivers(keyspace->topics, &channel);
    bool is_heard = count > 0 || keyspace->store->is_sharded;
    if (is_heard && !keyspace_publish(keyspace, &channel, resp_arguments_take(&arguments)))
        return BATON_BUFFERS_FULL;
    return reply_integer(reply, (int64_t)count);
}

static void list_channel(void *context, const struct topic *topic)
{
    struct channel_listing *listing = context;
    if (listing->pattern.data && !topic_pattern_matches(listing->pattern, topic->entry.name.key))
        return;
    reply_bulk(&listing->names, topic->entry.name.key);
    listing->count++;
}

int publishing_channels(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call_after_subcommand(call);
    struct channel_listing listing = {0};
    if (resp_arguments_next(&arguments, &listing.pattern) && arguments.length > 0) {
        arguments = call->arguments;
        return command_refuse_subcommand(reply, "PUBSUB", resp_arguments_take(&arguments));
    }
    if (!scan_pattern_fits(listing.pattern, reply))
        return BATON_OK;
    topics_visit(access->keyspace->topics, command_topic_kind(call->command), list_channel, &listing);
    reply_array(reply, listing.count);
    buffer_append(reply, buffer_bytes(&listing.names));
    reply->failed |= listing.names.failed;
    buffer_free(&listing.names);
    return BATON_OK;
}

int publishing_numsub(struct access *access, const struct call *call, struct buffer *reply)
{
    const struct keyspace *keyspace = access->keyspace;
    reply_array(reply, 2 * (size_t)(call->count - 1));
    for (struct bytes names = call_after_subcommand(call), name; resp_arguments_next(&names, &name);
         progress_show()) {
        struct key_name channel =
            topic_name(&keyspace->store->hasher, command_topic_kind(call->command), name);
        reply_bulk(reply, name);
        reply_integer(reply, (int64_t)topics_count_subscribers(keyspace->topics, &channel));
    }
    return BATON_OK;
}

int publishing_numpat(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)call;
    return reply_integer(reply, (int64_t)topics_count_names(access->keyspace->topics, TOPIC_PATTERN));
}
