#include "config/spelling.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "config/text_file.h"

/* NDB and libconfig 1.7 take a leading 0 for octal. And 5m is no five minutes, nor 10k ten thousand. */
static const char *doubt_about_number(const struct setting *setting, const char *text)
{
    if (text[0] == '0' && isdigit((unsigned char)text[1]))
        return "a leading 0 doesn't mean octal";
    if (setting->kind != SETTING_SIZE && strpbrk(text, "kKmMgGtT"))
        return "K, M, G and T are powers of 1024";
    return NULL;
}

static const char *doubt_about_text(const char *text)
{
    if (*text == '~' || *text == '$')
        return "~ and variables are not expanded";
    if (strstr(text, " ;") || strstr(text, "\t;"))
        return "a ; starts no comment";
    if (strstr(text, NO_BREAK_SPACE) || strstr(text, CURLY_QUOTE))
        return "its no-break space or curly quotes are part of it";
    return NULL;
}

void spelling_note_doubts(struct notices *notices, const struct settings *settings,
                          const struct setting *setting, const char *text, const char *origin)
{
    text = text_skip_blanks(text);
    uint64_t number = 0;
    const char *doubt = NULL;
    if (setting->kind == SETTING_TEXT && (doubt = doubt_about_text(text)))
        notices_add(notices, "%s: %s: \"%.200s\" is taken as it stands: %s", origin, setting->name, text,
                    doubt);
    else if (isdigit((unsigned char)*text) && settings_number(settings, setting, &number) &&
             (doubt = doubt_about_number(setting, text)))
        notices_add(notices, "%s: %s: %.64s is read as %" PRIu64 "%s%s: %s", origin, setting->name, text,
                    number, setting->unit ? " " : "", setting->unit ? setting->unit : "", doubt);
}
