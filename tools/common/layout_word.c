#include "common/layout_word.h"

#include "config/named_layouts.h"

#include <string.h>
#include <sys/stat.h>

bool layout_word_is_file(const char *word)
{
    struct stat status;
    bool is_regular = stat(word, &status) == 0 && S_ISREG(status.st_mode);
    bool looks_like_path = strpbrk(word, "/.") && !strchr(word, '{');
    return !named_layouts_find(word) && (is_regular || looks_like_path);
}
