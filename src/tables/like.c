#include "tables/like.h"

#include <baton/wire_table.h>

enum { BYTES_FOR_A_TURN = 4 };

static uint8_t fold(uint8_t byte, unsigned flags)
{
    return (flags & BATON_LIKE_ANY_CASE) && byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static size_t after_character(struct bytes text, size_t at, unsigned flags)
{
    size_t end = MIN(at + 4, text.length);
    for (at++; (flags & BATON_LIKE_TEXT) && at < end && (text.data[at] & 0xC0) == 0x80;)
        at++;
    return at;
}

/* The first place from `at` on where the rest of the pattern, which follows a %, could start. */
static size_t find_start(struct bytes text, size_t at, uint8_t first, unsigned flags)
{
    if (first == '%' || first == '_' || first == '\\' || (flags & BATON_LIKE_ANY_CASE))
        return at;
    const uint8_t *found = memchr(text.data + at, first, text.length - at);
    return found ? (size_t)(found - text.data) : text.length;
}

/* It backtracks only to the latest %, since whatever an earlier one could take, that one can take too. */
bool like_matches(struct bytes text, struct bytes pattern, unsigned flags, size_t *bytes, size_t bytes_max)
{
    size_t at = 0, next = 0, run_end = 0, after_run = 0;
    while ((*bytes += BYTES_FOR_A_TURN) <= bytes_max) {
        bool has_next = next < pattern.length;
        if (has_next && pattern.data[next] == '%') {
            after_run = ++next;
            run_end = at;
            if (next == pattern.length)
                return true;
            continue;
        }
        if (at == text.length)
            return !has_next;
        size_t literal = next + (next + 1 < pattern.length && pattern.data[next] == '\\');
        if (has_next && pattern.data[next] == '_') {
            at = after_character(text, at, flags);
            next++;
        } else if (has_next && fold(pattern.data[literal], flags) == fold(text.data[at], flags)) {
            at++;
            next = literal + 1;
        } else if (after_run) {
            at = find_start(text, after_character(text, run_end, flags), pattern.data[after_run], flags);
            *bytes += at - run_end;
            run_end = at;
            next = after_run;
        } else {
            return false;
        }
    }
    return false;
}
