#include "import_export/format.h"

#include "base/bytes.h"
#include "common/cli.h"

#include <strings.h>

enum format format_choose(const char *word, const char *path)
{
    static const char *const WORDS[] = {[FORMAT_CSV] = "csv", [FORMAT_JSON_LINES] = "jsonl"};
    static const char *const JSON_ENDINGS[] = {".jsonl", ".ndjson", ".json"};
    if (word)
        return (enum format)cli_choose("format", word, WORDS, COUNT_OF(WORDS));
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT_OF(JSON_ENDINGS); i++)
        if (strcasecmp(ending, JSON_ENDINGS[i]) == 0)
            return FORMAT_JSON_LINES;
    return FORMAT_UNKNOWN;
}
