#include "config/event_choice.h"

/* In the order in which Redis shows them. */
static const struct letter {
    char letter;
    unsigned bits;
} LETTERS[] = {
    {'A', EVENTS_OF_CHANGES}, {'g', EVENT_GENERIC},  {'$', EVENT_STRING},     {'l', EVENT_LIST},
    {'s', EVENT_SET},         {'h', EVENT_HASH},     {'z', EVENT_SORTED_SET}, {'x', EVENT_EXPIRED},
    {'e', EVENT_EVICTED},     {'t', EVENT_STREAM},   {'d', EVENT_MODULE},     {'n', EVENT_NEW_KEY},
    {'K', EVENTS_BY_KEY},     {'E', EVENTS_BY_NAME}, {'m', EVENT_MISSED_KEY},
};

bool event_choice_parse(const char *letters, uint32_t *choice)
{
    *choice = 0;
    for (; *letters; letters++) {
        const struct letter *letter = LETTERS;
        while (letter->letter != *letters)
            if (++letter == LETTERS + COUNT_OF(LETTERS))
                return false;
        *choice |= letter->bits;
    }
    return true;
}

void event_choice_show(uint32_t choice, struct buffer *letters)
{
    for (const struct letter *letter = LETTERS; letter < LETTERS + COUNT_OF(LETTERS); letter++) {
        if ((choice & letter->bits) == letter->bits) {
            buffer_append(letters, bytes_of(&letter->letter, 1));
            choice &= ~letter->bits;
        }
    }
}
