#include "compare/phrase.h"

#include "base/require.h"

#include <math.h>

static const struct quantity MISSING = {"-"};

FILE *phrase_open(struct phrase *phrase)
{
    phrase->stream = open_memstream(&phrase->data, &phrase->length);
    require(phrase->stream);
    return phrase->stream;
}

char *phrase_close(struct phrase *phrase)
{
    require(fclose(phrase->stream) == 0);
    return phrase->data;
}

struct quantity phrase_microseconds(double us)
{
    return isnan(us) ? MISSING : quantity_duration(us * 1000);
}

struct quantity phrase_rate(double per_second)
{
    return isnan(per_second) ? MISSING : quantity_count(per_second);
}

struct quantity phrase_percent(double share)
{
    struct quantity percent = MISSING;
    if (!isnan(share))
        snprintf(percent.text, sizeof percent.text, "%.0f%%", share * 100);
    return percent;
}

struct quantity phrase_number(double number)
{
    if (isnan(number) || number >= 1e4)
        return phrase_rate(number);
    int decimals = number == 0 || number >= 99.95 ? 0 : number >= 9.995 ? 1 : number >= 0.01 ? 2 : 4;
    struct quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%.*f", decimals, number);
    return quantity;
}

struct quantity phrase_trimmed(struct quantity quantity)
{
    char *point = strchr(quantity.text, '.');
    if (!point)
        return quantity;
    char *unit = point + 1 + strspn(point + 1, "0123456789");
    char *end = unit;
    while (end > point && (end[-1] == '0' || end[-1] == '.'))
        end--;
    memmove(end, unit, strlen(unit) + 1);
    return quantity;
}
