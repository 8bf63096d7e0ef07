#include "commands/users_file.h"

#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "commands/user_rules.h"
#include "config/text_file.h"

#define FILE_BYTES_MAX MIB
#define BLANKS " \t"
enum { USERS_MAX = 1024, WORDS_FOR_A_USER_MAX = 1024 };

/* Such a character looks like a blank but parts no words. So a rule after it, which might take a right away,
 * would silently become part of the word before. */
static bool has_odd_whitespace(const char *line)
{
    static const char *const blanks[] = {NO_BREAK_SPACE, "\xE2\x80\xAF", "\xE3\x80\x80"};
    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (strstr(line, blanks[i]))
            return true;
    for (const unsigned char *next = (const unsigned char *)line; *next; next++)
        if ((*next < ' ' && *next != '\t') ||
            (next[0] == 0xE2 && next[1] == 0x80 && next[2] >= 0x80 && next[2] <= 0x8B))
            return true;
    return false;
}

/* Only rules about commands and key rights are quoted. Any other word may be a password, or part of one. */
static bool refuse_word(const char *word, unsigned number, const char *fault, struct failure *failure)
{
    return *word == '+' || *word == '-' || *word == '%' ? failure_set(failure, "\"%.64s\": %s", word, fault)
                                                        : failure_set(failure, "word %u: %s", number, fault);
}

static bool read_line(struct users *users, char *line, struct failure *failure)
{
    line += strspn(line, BLANKS);
    if (!*line || *line == '#')
        return true;
    if (has_odd_whitespace(line))
        return failure_set(failure, "it has a no-break space or a control character; use plain blanks");
    char *rest;
    const char *first = strtok_r(line, BLANKS, &rest), *name = strtok_r(NULL, BLANKS, &rest);
    if (strcasecmp(first, "user") != 0 || !name)
        return failure_set(failure, "a line starts with \"user NAME\", and has all of that user's rules");
    if (strlen(name) > BATON_USER_BYTES_MAX)
        return failure_set(failure, "the name is longer than %d bytes", BATON_USER_BYTES_MAX);
    if (users_find(users, bytes_of_string(name)))
        return failure_set(failure, "the user %s has a line already", name);
    if (users->count == USERS_MAX)
        return failure_set(failure, "there are more than %d users", USERS_MAX);

    users->list = memory_need_resize(users->list, (users->count + 1) * sizeof *users->list);
    struct user *user = &users->list[users->count++];
    user_rules_begin(user, name);
    unsigned number = 3;
    for (const char *word; (word = strtok_r(NULL, BLANKS, &rest)); number++) {
        if (number > WORDS_FOR_A_USER_MAX)
            return failure_set(failure, "it has more than %d words", WORDS_FOR_A_USER_MAX);
        const char *fault = user_rules_apply(user, word);
        if (fault)
            return refuse_word(word, number, fault, failure);
    }
    return true;
}

struct users *users_file_parse(char *text, const char *path, struct failure *failure)
{
    struct users *users = memory_need(sizeof *users);
    bool is_valid = true;
    for (unsigned number = 1; is_valid && text; number++)
        is_valid = read_line(users, strsep(&text, "\n"), failure) ||
                   failure_set(failure, "%s:%u: %s", path, number, failure->message);
    if (is_valid && users->count == 0)
        is_valid = failure_set(failure, "%s has no user, so nobody could log in", path);
    if (is_valid)
        return users;
    users_destroy(users);
    return NULL;
}

struct users *users_file_read(const char *path, struct failure *failure)
{
    char *text = text_file_read(path, FILE_BYTES_MAX, failure);
    if (!text)
        return NULL;
    struct users *users = users_file_parse(text, path, failure);
    explicit_bzero(text, FILE_BYTES_MAX);
    free(text);
    return users;
}
