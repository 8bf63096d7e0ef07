/* Who may log in, and what each may do. Once built they never change, so any thread may read them. A reload
 * replaces them all while the threads stand still. */
#pragma once

#include <baton/wire.h>

#include "commands/command_index.h"

enum { PASSWORD_HASH_BYTES = 32 };

enum key_right { RIGHT_TO_READ = 1, RIGHT_TO_WRITE = 2, RIGHT_TO_BOTH = 3 };

struct right_pattern {
    char *text;
    unsigned rights; /* for keys */
};

struct right_patterns {
    struct right_pattern *list;
    size_t count;
};

struct user {
    char name[BATON_USER_BYTES_MAX + 1];
    bool is_on;
    bool takes_any_password;
    bool may_do_all;
    struct buffer password_hashes;
    bool commands[COMMAND_NUMBERS_MAX]; /* by number */
    struct buffer command_rules;        /* as they were written, for ACL LIST */
    struct right_patterns keys, channels;
};

struct users {
    struct user *list;
    size_t count;
};

/* Just `default`, who may do all. With an empty password, that user needs none. */
struct users *users_create_default(struct bytes password);
/* Takes NULL. */
void users_destroy(struct users *users);

/* NULL if there is none. An empty name is `default`. */
const struct user *users_find(const struct users *users, struct bytes name);
/* NULL unless that user is on and has that password. Its time tells nothing about either. */
const struct user *users_log_in(const struct users *users, struct bytes name, struct bytes password);
/* Whom a connection starts as. NULL if it must log in first. */
const struct user *users_of_new_connection(const struct users *users);

enum user_verdict { USER_MAY, USER_LACKS_COMMAND, USER_LACKS_KEY, USER_LACKS_CHANNEL };

/* The check of a Redis command, from a client or a script. `arguments` are those after the name, and `count`
 * counts the name too. */
enum user_verdict user_judge(const struct user *user, const struct command *command, struct bytes arguments,
                             uint32_t count);

/* Two of its parts, which the native protocol uses too. `rights` is an enum key_right, or 0 if either right
 * will do. */
bool user_may_run(const struct user *user, const struct command *command);
bool user_may_use_key(const struct user *user, struct bytes key, unsigned rights);

/* A typed table is the key "table:NAME". */
bool user_may_use_table(const struct user *user, const char *table, unsigned rights);

/* Whether it has every right of the other's, as far as equal patterns show. */
bool user_covers(const struct user *user, const struct user *other);

/* Redis's words for a verdict other than USER_MAY, after `opening`. */
int user_write_refusal(const struct user *user, const struct command *command, enum user_verdict verdict,
                       const char *opening, struct buffer *reply);
