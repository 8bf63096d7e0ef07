#include "commands/user_rules.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/require.h"
#include "base/text.h"
#include "commands/categories.h"

/* Redis has these and baton doesn't. A file that names them needs no change, and yet a misspelt name is
 * caught. */
static const char ABSENT_COMMANDS[] =
    " acl|deluser acl|dryrun acl|genpass acl|getuser acl|load acl|log acl|save acl|setuser asking"
    " bgrewriteaof bitcount bitfield bitfield_ro bitop bitpos client|caching client|getredir"
    " client|no-evict client|no-touch client|pause client|reply client|tracking client|trackinginfo "
    "client|unpause"
    " cluster command|getkeysandflags config|rewrite debug dump fcall fcall_ro function geoadd"
    " geodist geohash geopos georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch"
    " geosearchstore getbit latency|doctor latency|graph latency|history lcs lolwut"
    " memory|doctor memory|malloc-stats memory|purge memory|stats migrate module object pfadd pfcount"
    " pfdebug pfmerge pfselftest psync replconf replicaof restore restore-asking script|debug setbit"
    " shutdown slaveof sort sort_ro sync waitaof ";

static void clear_patterns(struct right_patterns *patterns)
{
    while (patterns->count)
        free(patterns->list[--patterns->count].text);
    free(patterns->list);
    patterns->list = NULL;
}

static const char *add_pattern(struct right_patterns *patterns, const char *text, unsigned rights)
{
    if (strlen(text) > BATON_KEY_BYTES_MAX)
        return "the pattern is longer than any key";
    for (size_t i = 0; i < patterns->count; i++) {
        if (strcmp(patterns->list[i].text, text) == 0) {
            patterns->list[i].rights |= rights;
            return NULL;
        }
    }
    patterns->list = memory_need_resize(patterns->list, (patterns->count + 1) * sizeof *patterns->list);
    patterns->list[patterns->count++] = (struct right_pattern){text_format("%s", text), rights};
    return NULL;
}

static bool has_star(const struct right_patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (patterns->list[i].rights == RIGHT_TO_BOTH && strcmp(patterns->list[i].text, "*") == 0)
            return true;
    return false;
}

/* After the %. */
static const char *add_pattern_with_rights(struct user *user, const char *text)
{
    size_t length = strspn(text, "RWrw");
    if (length == 0 || text[length] != '~')
        return "write %R~PATTERN, %W~PATTERN or %RW~PATTERN";
    unsigned rights = 0;
    for (size_t i = 0; i < length; i++)
        rights |= text[i] == 'R' || text[i] == 'r' ? RIGHT_TO_READ : RIGHT_TO_WRITE;
    return add_pattern(&user->keys, text + length + 1, rights);
}

static const char *change_hash(struct user *user, const uint8_t hash[static PASSWORD_HASH_BYTES], bool adds)
{
    struct buffer *hashes = &user->password_hashes;
    size_t at = 0;
    while (at < hashes->length && memcmp(hashes->data + at, hash, PASSWORD_HASH_BYTES) != 0)
        at += PASSWORD_HASH_BYTES;
    user->takes_any_password &= !adds;
    if (adds && at == hashes->length)
        buffer_append_needed(hashes, bytes_of(hash, PASSWORD_HASH_BYTES));
    if (adds)
        return NULL;
    if (at == hashes->length)
        return "the user has no such password";
    hashes->length -= PASSWORD_HASH_BYTES;
    memmove(hashes->data + at, hashes->data + at + PASSWORD_HASH_BYTES, hashes->length - at);
    return NULL;
}

static const char *change_password(struct user *user, struct bytes password, bool adds)
{
    uint8_t hash[PASSWORD_HASH_BYTES];
    if (password.length == 0)
        return "the password is empty; put no blank before it, or write nopass";
    if (password.length > BATON_PASSWORD_BYTES_MAX)
        return "the password is longer than 512 bytes";
    if (!SHA256(password.data, password.length, hash))
        fail_outside("OpenSSL can't hash a password");
    return change_hash(user, hash, adds);
}

void user_rules_add_password(struct user *user, struct bytes password)
{
    require(!change_password(user, password, true));
}

static const char *change_hash_in_digits(struct user *user, const char *digits, bool adds)
{
    uint8_t hash[PASSWORD_HASH_BYTES];
    if (strlen(digits) != 2 * sizeof hash || strspn(digits, "0123456789abcdefABCDEF") != 2 * sizeof hash)
        return "a SHA-256 hash has 64 hexadecimal digits, and a comment needs a line of its own";
    for (size_t i = 0; i < sizeof hash; i++)
        hash[i] = (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    return change_hash(user, hash, adds);
}

static const char *find_category(const char *name)
{
    const char *const *category = CATEGORIES;
    while (*category && strcasecmp(*category, name) != 0)
        category++;
    return *category;
}

static bool is_or_belongs_to(const struct command *command, const char *name)
{
    size_t length = strlen(name);
    return strncasecmp(command->name, name, length) == 0 &&
           (!command->name[length] || command->name[length] == '|');
}

static bool is_absent_command(const char *name)
{
    char *whole = text_format(" %s ", name), *first = text_format(" %.*s ", (int)strcspn(name, "|"), name);
    bool is_absent = strcasestr(ABSENT_COMMANDS, whole) || strcasestr(ABSENT_COMMANDS, first);
    free(whole);
    free(first);
    return is_absent;
}

/* `word` starts with + or -. */
static const char *change_commands(struct user *user, const char *word)
{
    const char *name = word + 1, *category = *name == '@' ? find_category(name + 1) : NULL;
    bool is_all = strcasecmp(name, "@all") == 0, is_known = is_all || category;
    const struct command *command;
    for (unsigned number = 0; (command = command_index_numbered(number)); number++) {
        if (is_all ||
            (category ? command_is_in_category(command, category) : is_or_belongs_to(command, name))) {
            user->commands[number] = *word == '+';
            is_known = true;
        }
    }
    if (!is_known && !is_absent_command(name))
        return *name == '@' ? "there is no such category" : "there is no such command";
    if (is_all)
        buffer_clear(&user->command_rules);
    buffer_append_needed(&user->command_rules, bytes_of_string(" "));
    buffer_append_needed(&user->command_rules, bytes_of_string(word));
    return NULL;
}

static void reset_passwords(struct user *user, bool takes_any)
{
    buffer_clear(&user->password_hashes);
    user->takes_any_password = takes_any;
}

static void reset(struct user *user)
{
    user->is_on = false;
    reset_passwords(user, false);
    clear_patterns(&user->keys);
    clear_patterns(&user->channels);
    change_commands(user, "-@all");
}

static bool is(const char *word, const char *keyword)
{
    return strcasecmp(word, keyword) == 0;
}

/* The words about payloads concern RESTORE, which baton lacks. */
static const char *apply_keyword(struct user *user, const char *word)
{
    if (is(word, "allkeys") || is(word, "allchannels"))
        return add_pattern(is(word, "allkeys") ? &user->keys : &user->channels, "*", RIGHT_TO_BOTH);
    if (is(word, "allcommands") || is(word, "nocommands"))
        return change_commands(user, is(word, "allcommands") ? "+@all" : "-@all");
    if (is(word, "on") || is(word, "off"))
        user->is_on = is(word, "on");
    else if (is(word, "nopass") || is(word, "resetpass"))
        reset_passwords(user, is(word, "nopass"));
    else if (is(word, "resetkeys") || is(word, "resetchannels"))
        clear_patterns(is(word, "resetkeys") ? &user->keys : &user->channels);
    else if (is(word, "reset"))
        reset(user);
    else if (!is(word, "sanitize-payload") && !is(word, "skip-sanitize-payload"))
        return "that is no rule; a password starts with >, a key with ~, a channel with & and a command with "
               "+ or -";
    return NULL;
}

static const char *apply(struct user *user, const char *word)
{
    switch (*word) {
    case '>':
    case '<':
        return change_password(user, bytes_of_string(word + 1), *word == '>');
    case '#':
    case '!':
        return change_hash_in_digits(user, word + 1, *word == '#');
    case '~':
    case '&':
        return add_pattern(*word == '~' ? &user->keys : &user->channels, word + 1, RIGHT_TO_BOTH);
    case '%':
        return add_pattern_with_rights(user, word + 1);
    case '+':
    case '-':
        return change_commands(user, word);
    case '(':
        return "baton has no selectors in brackets; make that a user of its own";
    default:
        return apply_keyword(user, word);
    }
}

const char *user_rules_apply(struct user *user, const char *word)
{
    const char *fault = apply(user, word);
    user->may_do_all = has_star(&user->keys) && has_star(&user->channels);
    for (unsigned number = 0; user->may_do_all && command_index_numbered(number); number++)
        user->may_do_all = user->commands[number];
    return fault;
}

void user_rules_begin(struct user *user, const char *name)
{
    *user = (struct user){0};
    snprintf(user->name, sizeof user->name, "%s", name);
    reset(user);
}

void user_rules_free(struct user *user)
{
    clear_patterns(&user->keys);
    clear_patterns(&user->channels);
    buffer_free(&user->password_hashes);
    buffer_free(&user->command_rules);
}

void user_rules_describe(const struct user *user, struct buffer *line)
{
    static const char *const openings[] = {
        [RIGHT_TO_READ] = "%R~", [RIGHT_TO_WRITE] = "%W~", [RIGHT_TO_BOTH] = "~"};
    buffer_printf(line, "user %s %s%s", user->name, user->is_on ? "on" : "off",
                  user->takes_any_password ? " nopass" : "");
    for (size_t i = 0; i < user->password_hashes.length; i++)
        buffer_printf(line, "%s%02x", i % PASSWORD_HASH_BYTES ? "" : " #", user->password_hashes.data[i]);
    for (size_t i = 0; i < user->keys.count; i++)
        buffer_printf(line, " %s%s", openings[user->keys.list[i].rights], user->keys.list[i].text);
    buffer_printf(line, "%s", has_star(&user->channels) ? "" : " resetchannels");
    for (size_t i = 0; i < user->channels.count; i++)
        buffer_printf(line, " &%s", user->channels.list[i].text);
    buffer_append(line, buffer_bytes(&user->command_rules));
}
