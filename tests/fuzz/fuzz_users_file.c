/* Any file of users is refused with a reason, or gives users that ACL LIST's lines make again. */
#include <stdlib.h>

#include "base/require.h"
#include "base/text.h"
#include "commands/user_rules.h"
#include "commands/users_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_description(const struct user *user)
{
    struct buffer line = {0};
    struct failure failure;
    user_rules_describe(user, &line);
    buffer_append_needed(&line, bytes_of("", 1));
    struct users *again = users_file_parse((char *)line.data, "line", &failure);
    require(again && again->list->is_on == user->is_on);
    require(user_covers(again->list, user) && user_covers(user, again->list));
    users_destroy(again);
    buffer_free(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A description has a few words more than its line, which must stay within the limit. */
    enum { BYTES_MAX = 2000 };
    char *text = text_format("%.*s", (int)MIN(size, BYTES_MAX), size ? (const char *)data : "");
    struct failure failure = {""};
    struct users *users = users_file_parse(text, "file", &failure);
    require(users || failure.message[0]);
    for (size_t i = 0; users && i < users->count; i++)
        check_description(&users->list[i]);
    users_destroy(users);
    free(text);
    return 0;
}
