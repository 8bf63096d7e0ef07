#include "base/slots.h"

#include <ctype.h>
#include <stdlib.h>

enum { CRC16_POLYNOMIAL = 0x1021, WORD_BYTES = 8, RANGE_TEXT_BYTES_MAX = sizeof ",16383-16383" };

/* The CRC of each byte, when that many zeros follow it. */
static uint16_t crc_tables[WORD_BYTES][UINT8_MAX + 1];

static unsigned add_byte(unsigned crc, uint8_t byte)
{
    return (uint16_t)(crc << 8) ^ crc_tables[0][crc >> 8 ^ byte];
}

__attribute__((constructor)) static void fill_crc_tables(void)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        unsigned crc = byte << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = crc << 1 ^ (crc & 0x8000 ? CRC16_POLYNOMIAL : 0);
        crc_tables[0][byte] = (uint16_t)crc;
    }
    for (unsigned zeros = 1; zeros < WORD_BYTES; zeros++)
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
            crc_tables[zeros][byte] = (uint16_t)add_byte(crc_tables[zeros - 1][byte], 0);
}

static inline unsigned add_word(unsigned crc, const uint8_t *word)
{
    return crc_tables[7][word[0] ^ crc >> 8] ^ crc_tables[6][word[1] ^ (crc & UINT8_MAX)] ^
           crc_tables[5][word[2]] ^ crc_tables[4][word[3]] ^ crc_tables[3][word[4]] ^ crc_tables[2][word[5]] ^
           crc_tables[1][word[6]] ^ crc_tables[0][word[7]];
}

/* The CRC is XMODEM's. Every request to a sharded node pays for it, and a word at a time takes half the
 * instructions. */
unsigned slot_of_key(struct bytes key)
{
    key_find_tag(key, &key);
    unsigned crc = 0;
    size_t done = 0;
    for (; done + WORD_BYTES <= key.length; done += WORD_BYTES)
        crc = add_word(crc, key.data + done);
    for (; done < key.length; done++)
        crc = add_byte(crc, key.data[done]);
    return crc % SLOT_COUNT;
}

unsigned slot_set_count(const struct slot_set *set)
{
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        count += (unsigned)__builtin_popcountll(set->words[i]);
    return count;
}

bool slot_set_equals(const struct slot_set *one, const struct slot_set *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

bool slot_set_covers(const struct slot_set *set, const struct slot_set *part)
{
    struct slot_set rest = *part;
    slot_set_subtract(&rest, set);
    return slot_set_count(&rest) == 0;
}

void slot_set_add(struct slot_set *set, const struct slot_set *more)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] |= more->words[i];
}

void slot_set_subtract(struct slot_set *set, const struct slot_set *part)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] &= ~part->words[i];
}

bool slot_set_next_range(const struct slot_set *set, struct slot_range *range)
{
    for (range->first = range->end; range->first < SLOT_COUNT && !slot_set_has(set, range->first);)
        range->first++;
    for (range->end = range->first; range->end < SLOT_COUNT && slot_set_has(set, range->end);)
        range->end++;
    return range->first < range->end;
}

char *slot_set_format(const struct slot_set *set)
{
    struct buffer text = {0};
    for (struct slot_range range = {0}; slot_set_next_range(set, &range);) {
        buffer_need(&text, 2 * (size_t)RANGE_TEXT_BYTES_MAX);
        buffer_printf(&text, "%s%u", text.length ? "," : "", range.first);
        if (range.end > range.first + 1)
            buffer_printf(&text, "-%u", range.end - 1);
    }
    buffer_append_needed(&text, bytes_of("", 1));
    return (char *)text.data;
}

/* SLOT_COUNT or more if the text starts with no slot. */
static unsigned long take_slot(const char **text)
{
    char *end = (char *)*text;
    unsigned long slot = isdigit((unsigned char)**text) ? strtoul(*text, &end, 10) : SLOT_COUNT;
    *text = end;
    return slot;
}

bool slot_set_parse(struct slot_set *set, const char *text)
{
    *set = (struct slot_set){0};
    for (bool has_more = *text; has_more; has_more = *text++ == ',') {
        unsigned long first = take_slot(&text), last = first;
        if (*text == '-') {
            text++;
            last = take_slot(&text);
        }
        if (first > last || last >= SLOT_COUNT || (*text && *text != ','))
            return false;
        for (; first <= last; first++)
            slot_set_put(set, (unsigned)first, true);
    }
    return true;
}
