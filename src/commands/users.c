#include "commands/users.h"

#include <baton/wire_table.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "base/require.h"
#include "commands/user_rules.h"
#include "protocol/resp_arguments.h"
#include "protocol/resp_glob.h"
#include "protocol/resp_reply.h"

struct users *users_create_default(struct bytes password)
{
    struct users *users = memory_need(sizeof *users);
    struct user *user = users->list = memory_need(sizeof *user);
    users->count = 1;
    user_rules_begin(user, "default");
    static const char *const rules[] = {"on", "nopass", "~*", "&*", "+@all"};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        require(!user_rules_apply(user, rules[i]));
    if (password.length)
        user_rules_add_password(user, password);
    return users;
}

void users_destroy(struct users *users)
{
    if (!users)
        return;
    for (size_t i = 0; i < users->count; i++)
        user_rules_free(&users->list[i]);
    free(users->list);
    free(users);
}

const struct user *users_find(const struct users *users, struct bytes name)
{
    const struct user *found = NULL;
    for (size_t i = 0; i < users->count; i++)
        if (bytes_equal(name.length ? name : bytes_of_string("default"),
                        bytes_of_string(users->list[i].name)))
            found = &users->list[i];
    return found;
}

const struct user *users_log_in(const struct users *users, struct bytes name, struct bytes password)
{
    const struct user *user = users_find(users, name);
    if (user && user->is_on && user->takes_any_password)
        return user;
    uint8_t hash[PASSWORD_HASH_BYTES];
    bool is_hashed = SHA256(password.data, password.length, hash), is_right = false;
    for (size_t at = 0; is_hashed && user && at < user->password_hashes.length; at += sizeof hash)
        is_right |= CRYPTO_memcmp(hash, user->password_hashes.data + at, sizeof hash) == 0;
    return is_right && user->is_on ? user : NULL;
}

const struct user *users_of_new_connection(const struct users *users)
{
    const struct user *user = users_find(users, bytes_of(NULL, 0));
    return user && user->is_on && user->takes_any_password ? user : NULL;
}

bool user_may_run(const struct user *user, const struct command *command)
{
    return user->commands[command_index_number(command)] || (command->traits & COMMAND_NEEDS_NO_PASSWORD);
}

static bool matches(const struct right_pattern *pattern, struct bytes text)
{
    return strcmp(pattern->text, "*") == 0 || (text.length <= RESP_GLOB_TEXT_BYTES_MAX &&
                                               topic_pattern_matches(bytes_of_string(pattern->text), text));
}

/* As in Redis, one pattern must give all the rights. */
bool user_may_use_key(const struct user *user, struct bytes key, unsigned rights)
{
    for (size_t i = 0; i < user->keys.count; i++)
        if ((user->keys.list[i].rights & rights) == rights && matches(&user->keys.list[i], key))
            return true;
    return false;
}

bool user_may_use_table(const struct user *user, const char *table, unsigned rights)
{
    char key[sizeof "table:" + BATON_NAME_BYTES_MAX];
    snprintf(key, sizeof key, "table:%s", table);
    return user_may_use_key(user, bytes_of_string(key), rights);
}

/* PSUBSCRIBE needs a right to the very same pattern, or to `*`. That `a?` matches the text `a*` says nothing
 * about the channels which `a*` would receive. */
static bool may_use_topic(const struct user *user, enum topic_kind kind, struct bytes name)
{
    for (size_t i = 0; i < user->channels.count; i++) {
        const struct right_pattern *pattern = &user->channels.list[i];
        if (kind == TOPIC_PATTERN && strcmp(pattern->text, "*") != 0
                ? bytes_equal(bytes_of_string(pattern->text), name)
                : matches(pattern, name))
            return true;
    }
    return false;
}

static bool has_get_option(struct bytes arguments)
{
    resp_arguments_take(&arguments);
    resp_arguments_take(&arguments);
    for (struct bytes word; resp_arguments_next(&arguments, &word);)
        if (resp_argument_is(word, "get"))
            return true;
    return false;
}

static unsigned rights_needed(const struct command *command, struct bytes arguments, bool is_first_key)
{
    if (!(command->traits & COMMAND_WRITES))
        return command->key_use == KEYS_MEASURED ? 0 : RIGHT_TO_READ;
    switch (command->key_use) {
    case KEYS_READ_TOO:
        return RIGHT_TO_BOTH;
    case KEYS_READ_WITH_GET:
        return has_get_option(arguments) ? RIGHT_TO_BOTH : RIGHT_TO_WRITE;
    case KEYS_STORED:
        return is_first_key ? RIGHT_TO_WRITE : RIGHT_TO_READ;
    case KEYS_COPIED:
        return is_first_key ? RIGHT_TO_READ : RIGHT_TO_WRITE;
    case KEYS_MOVED:
        return is_first_key ? RIGHT_TO_BOTH : RIGHT_TO_WRITE;
    default:
        return RIGHT_TO_WRITE;
    }
}

static bool may_use_keys(const struct user *user, const struct command *command, struct bytes arguments,
                         uint32_t count)
{
    struct key_walk walk = key_walk_start(command, arguments, count);
    bool is_first = true;
    for (struct bytes key, values; key_walk_next(&walk, &key, &values); is_first = false, progress_show())
        if (!user_may_use_key(user, key, rights_needed(command, arguments, is_first)))
            return false;
    return true;
}

static bool may_use_topics(const struct user *user, const struct command *command, struct bytes arguments)
{
    enum topic_kind kind = command_topic_kind(command);
    if (command->traits & COMMAND_PUBLISHES)
        return may_use_topic(user, kind, resp_arguments_take(&arguments));
    for (struct bytes name; (command->traits & COMMAND_SUBSCRIBES) && resp_arguments_next(&arguments, &name);
         progress_show())
        if (!may_use_topic(user, kind, name))
            return false;
    return true;
}

enum user_verdict user_judge(const struct user *user, const struct command *command, struct bytes arguments,
                             uint32_t count)
{
    if (!user_may_run(user, command))
        return USER_LACKS_COMMAND;
    if (command_has_keys(command) && !may_use_keys(user, command, arguments, count))
        return USER_LACKS_KEY;
    return may_use_topics(user, command, arguments) ? USER_MAY : USER_LACKS_CHANNEL;
}

static bool has_pattern(const struct right_patterns *patterns, const struct right_pattern *wanted)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct right_pattern *each = &patterns->list[i];
        if ((each->rights & wanted->rights) == wanted->rights &&
            (strcmp(each->text, "*") == 0 || strcmp(each->text, wanted->text) == 0))
            return true;
    }
    return false;
}

static bool has_patterns(const struct right_patterns *patterns, const struct right_patterns *wanted)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (!has_pattern(patterns, &wanted->list[i]))
            return false;
    return true;
}

bool user_covers(const struct user *user, const struct user *other)
{
    for (size_t i = 0; i < COMMAND_NUMBERS_MAX; i++)
        if (other->commands[i] && !user->commands[i])
            return false;
    return has_patterns(&user->keys, &other->keys) && has_patterns(&user->channels, &other->channels);
}

int user_write_refusal(const struct user *user, const struct command *command, enum user_verdict verdict,
                       const char *opening, struct buffer *reply)
{
    if (verdict == USER_LACKS_COMMAND)
        return reply_error(reply, "%s User %s has no permissions to run the '%s' command", opening,
                           user->name, command->name);
    return reply_error(reply, "%s No permissions to access a %s", opening,
                       verdict == USER_LACKS_KEY ? "key" : "channel");
}
