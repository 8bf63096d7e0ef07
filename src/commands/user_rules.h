/* The words of Redis's ACL language, such as `on`, `~cache:*` and `+@read`, which build a user. One thread at
 * a time. */
#pragma once

#include "commands/users.h"

/* It starts off, with no password and no right. */
void user_rules_begin(struct user *user, const char *name);
void user_rules_free(struct user *user);

/* NULL, or what is wrong with the word. Then the user must not be used. */
const char *user_rules_apply(struct user *user, const char *word);
void user_rules_add_password(struct user *user, struct bytes password);

/* A line that would build it again. It has only the hashes of passwords. */
void user_rules_describe(const struct user *user, struct buffer *line);
