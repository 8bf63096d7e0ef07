#include "import_export/names.h"
#include "base/characters.h"

#include <ctype.h>
#include <iconv.h>
#include <stdio.h>
#include <strings.h>

enum { HEADING_BYTES_MAX = 256 };

/* Letters lose their accents. `out` is all zeros. */
static void to_ascii(struct bytes heading, char *out)
{
    char *in = (char *)heading.data;
    size_t left = heading.length, room = HEADING_BYTES_MAX - 1;
    iconv_t converter = iconv_open("ASCII//TRANSLIT", "UTF-8");
    if ((intptr_t)converter == -1)
        return;
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
}

struct name name_of_heading(struct bytes heading, size_t position)
{
    char ascii[HEADING_BYTES_MAX] = "";
    to_ascii(heading, ascii);
    const char *next = ascii + strcspn(ascii, NAME_CHARACTERS);
    bool is_one_word = !strpbrk(next + strspn(next, NAME_CHARACTERS), NAME_CHARACTERS);
    struct name name = {0};
    size_t length = 0;
    while (*next && length < BATON_NAME_BYTES_MAX) {
        if (length > 0 || isdigit((unsigned char)*next))
            name.text[length++] = '_';
        for (size_t left = strspn(next, NAME_CHARACTERS); left > 0 && length < BATON_NAME_BYTES_MAX;
             left--, next++)
            name.text[length++] = (char)(is_one_word ? *next : tolower((unsigned char)*next));
        next += strcspn(next, NAME_CHARACTERS);
    }
    if (length == 0)
        snprintf(name.text, sizeof name.text, "column_%zu", position + 1);
    return name;
}

int names_find(const struct names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcasecmp(names->items[i].text, name) == 0)
            return (int)i;
    return -1;
}

static bool are_alike(const char *one, const char *other)
{
    for (;; one++, other++) {
        one += strspn(one, "_");
        other += strspn(other, "_");
        if (!*one || tolower((unsigned char)*one) != tolower((unsigned char)*other))
            return !*one && !*other;
    }
}

int names_find_loosely(const struct names *names, const char *name)
{
    int found = names_find(names, name);
    if (found >= 0)
        return found;
    for (size_t i = 0; i < names->count; i++) {
        if (!are_alike(names->items[i].text, name))
            continue;
        if (found >= 0)
            return -1;
        found = (int)i;
    }
    return found;
}

int names_add(struct names *names, const char *name)
{
    if (names->count == BATON_COLUMNS_MAX)
        return -1;
    snprintf(names->items[names->count].text, sizeof names->items->text, "%s", name);
    return (int)names->count++;
}
