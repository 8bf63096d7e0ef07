#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char PREFIXES[] = "KMGT";
enum { PREFIX_COUNT = sizeof PREFIXES - 1, BITS_PER_PREFIX = 10, STEP = 1 << BITS_PER_PREFIX };

static bool parse_suffix(const char *suffix, unsigned *shift)
{
    *shift = 0;
    if (!*suffix)
        return true;
    suffix += strspn(suffix, " ");
    const char *prefix = memchr(PREFIXES, toupper((unsigned char)*suffix), PREFIX_COUNT);
    if (!prefix)
        return false;
    *shift = (unsigned)(prefix - PREFIXES + 1) * BITS_PER_PREFIX;
    return !suffix[1] || strcasecmp(suffix + 1, "B") == 0 || strcasecmp(suffix + 1, "iB") == 0;
}

bool units_parse(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *suffix = NULL;
    errno = 0;
    uint64_t number = strtoull(text, &suffix, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    unsigned shift = 0;
    if (errno || !parse_suffix(suffix, &shift) || number > UINT64_MAX >> shift)
        return false;
    *value = number << shift;
    return true;
}

struct units_text units_format(uint64_t value)
{
    char suffix[2] = "";
    for (unsigned i = 0; i < PREFIX_COUNT && value && value % STEP == 0; i++) {
        value /= STEP;
        suffix[0] = PREFIXES[i];
    }
    struct units_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", value, suffix);
    return result;
}

struct units_text units_describe_bytes(uint64_t bytes)
{
    struct units_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 " B", bytes);
    double scaled = (double)bytes;
    for (unsigned i = 0; i < PREFIX_COUNT && scaled >= STEP; i++) {
        scaled /= STEP;
        snprintf(result.text, sizeof result.text, "%.1f %ciB", scaled, PREFIXES[i]);
    }
    return result;
}
