/* The shift-and algorithm. A token matches one byte, and has one bit in a word; a star lets the bit of the
 * token before it stay set over any bytes. A pattern of more than 64 tokens is run a piece at a time, each
 * starting at every place where the one before could end. */
#include "protocol/resp_glob.h"

#include "base/require.h"

enum { PIECE_TOKENS_MAX = 64 };

struct reader {
    const uint8_t *next;
    const uint8_t *end;
};

/* A token accepts a byte if its bit is set in `listed[byte] ^ negated`. */
struct piece {
    uint64_t listed[UINT8_MAX + 1];
    uint64_t negated;
    uint64_t starred;
    uint64_t last;
};

static bool skip_stars(struct reader *reader)
{
    const uint8_t *start = reader->next;
    while (reader->next < reader->end && *reader->next == '*')
        reader->next++;
    return reader->next > start;
}

/* As in Redis, a class that never closes ends with the pattern, and a range may run either way. */
static void read_class(struct reader *reader, struct piece *piece, uint64_t token)
{
    if (reader->next < reader->end && *reader->next == '^') {
        piece->negated |= token;
        reader->next++;
    }
    while (reader->next < reader->end) {
        unsigned from = *reader->next++;
        unsigned to = from;
        if (from == ']')
            return;
        if (from == '\\' && reader->next < reader->end) {
            from = to = *reader->next++;
        } else if (reader->end - reader->next >= 2 && *reader->next == '-') {
            to = reader->next[1];
            reader->next += 2;
        }
        for (unsigned byte = MIN(from, to); byte <= MAX(from, to); byte++)
            piece->listed[byte] |= token;
    }
}

static void read_piece(struct reader *reader, struct piece *piece)
{
    *piece = (struct piece){0};
    for (unsigned i = 0; i < PIECE_TOKENS_MAX && reader->next < reader->end; i++) {
        uint64_t token = UINT64_C(1) << i;
        uint8_t byte = *reader->next++;
        if (byte == '?')
            piece->negated |= token;
        else if (byte == '[')
            read_class(reader, piece, token);
        else
            piece->listed[byte == '\\' && reader->next < reader->end ? *reader->next++ : byte] |= token;

        if (skip_stars(reader))
            piece->starred |= token;
        piece->last = token;
    }
}

/* `reached[i]` says whether the pattern so far matches the first i bytes. Returns whether any still does. */
static bool run_piece(const struct piece *piece, struct bytes text, bool *reached)
{
    uint64_t state = 0;
    uint64_t seen = 0;
    for (size_t i = 0; i < text.length; i++) {
        uint64_t candidates = state << 1 | reached[i];
        reached[i] = state & piece->last;
        state = (candidates & (piece->listed[text.data[i]] ^ piece->negated)) | (state & piece->starred);
        seen |= state;
    }
    reached[text.length] = state & piece->last;
    return seen & piece->last;
}

static bool is_plain(uint8_t byte)
{
    return byte != '*' && byte != '?' && byte != '[' && byte != '\\';
}

bool resp_glob_matches(struct bytes pattern, struct bytes text)
{
    require(text.length <= RESP_GLOB_TEXT_BYTES_MAX);
    struct reader reader = {pattern.data, pattern.data + pattern.length};
    /* Most patterns are a plain prefix and a star, and most texts differ within the prefix. */
    for (; reader.next < reader.end && is_plain(*reader.next);
         text = bytes_of(text.data + 1, text.length - 1))
        if (text.length == 0 || *text.data != *reader.next++)
            return false;
    bool has_star = skip_stars(&reader);
    if (reader.next == reader.end)
        return has_star || text.length == 0;

    bool reached[RESP_GLOB_TEXT_BYTES_MAX + 1];
    memset(reached, has_star, text.length + 1);
    reached[0] = true;

    while (reader.next < reader.end) {
        struct piece piece;
        read_piece(&reader, &piece);
        if (!run_piece(&piece, text, reached))
            return false;
    }
    return reached[text.length];
}
