#include "import_export/reader.h"

#include "base/memory.h"
#include "import_export/json_line.h"

#include <stdlib.h>

static int is_never_space(unsigned char sign)
{
    (void)sign;
    return 0;
}

static void start_parser(struct reader *reader)
{
    reader->is_field_quoted = false;
    csv_init(&reader->parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&reader->parser, (unsigned char)reader->dialect.delimiter);
    csv_set_blk_size(&reader->parser, MIB);
    csv_set_realloc_func(&reader->parser, memory_need_resize);
    if (!reader->dialect.is_padded)
        csv_set_space_func(&reader->parser, is_never_space);
}

struct reader *reader_new(struct source *source, struct dialect dialect)
{
    struct reader *reader = memory_need(sizeof *reader);
    reader->source = source;
    reader->dialect = dialect;
    reader->record_bytes_max = READER_RECORD_MIB_MAX * MIB;
    start_parser(reader);
    return reader;
}

void reader_free(struct reader *reader)
{
    csv_free(&reader->parser);
    buffer_free(&reader->texts);
    buffer_free(&reader->json_line);
    free(reader);
}

static bool ends_line(struct bytes piece)
{
    return piece.data[piece.length - 1] == '\n' || piece.data[piece.length - 1] == '\r';
}

/* Up to the next CR or LF, or as much of the way as the chunk holds. Empty at the end. */
static struct bytes next_piece(struct reader *reader)
{
    if (reader->chunk_at == reader->chunk_length) {
        reader->chunk_length = source_read(reader->source, reader->offset, reader->chunk);
        reader->offset += reader->chunk_length;
        reader->chunk_at = 0;
    }
    const char *start = reader->chunk + reader->chunk_at;
    size_t length = reader->chunk_length - reader->chunk_at;
    if (length == 0)
        return bytes_of(start, 0);
    const char *end = memchr(start, '\n', length);
    length = end ? (size_t)(end + 1 - start) : length;
    end = memchr(start, '\r', length);
    length = end ? (size_t)(end + 1 - start) : length;
    reader->chunk_at += length;

    struct bytes piece = bytes_of(start, length);
    reader->lines_ended += ends_line(piece) && !(reader->follows_return && *start == '\n');
    reader->follows_return = end;
    return piece;
}

static void add_field(void *context, struct bytes text, enum field_form form)
{
    struct reader *reader = context;
    if (reader->count == READER_FIELDS_MAX) {
        if (text.length > 0)
            reader->fault = "the row has too many fields; a table has at most 512 columns";
        return;
    }
    reader->fields[reader->count++] = (struct field){.length = text.length, .form = form};
    if (reader->texts.capacity - reader->texts.length <= text.length + 1)
        buffer_need(&reader->texts, text.length + 1);
    *bytes_copy(reader->texts.data + reader->texts.length, text) = '\0';
    reader->texts.length += text.length + 1;
}

static void on_csv_field(void *text, size_t length, void *context)
{
    struct reader *reader = context;
    add_field(reader, bytes_of(text, length), reader->is_field_quoted ? FIELD_QUOTED : FIELD_BARE);
    reader->is_field_quoted = false;
}

static void on_csv_record(int ending, void *context)
{
    (void)ending;
    ((struct reader *)context)->is_whole = true;
}

static void get_stuck(struct reader *reader, const char *fault)
{
    reader->fault = fault;
    reader->is_stuck = true;
}

static bool feed(struct reader *reader, const uint8_t *text, size_t length)
{
    bool is_valid = csv_parse(&reader->parser, text, length, on_csv_field, on_csv_record, reader) == length;
    reader->is_field_quoted = reader->parser.quoted;
    return is_valid;
}

/* A quote inside a bare field, as in 5" disk, is just a quote. */
static bool feed_stray_quote(struct reader *reader, const uint8_t *quote)
{
    csv_set_opts(&reader->parser, 0);
    bool is_valid = feed(reader, quote, 1);
    csv_set_opts(&reader->parser, CSV_STRICT | CSV_STRICT_FINI);
    return is_valid;
}

/* False if text follows a closing quote. libcsv shows whether a field is quoted only between calls, so each
 * call ends at a quote. */
static bool parse_piece(struct reader *reader, struct bytes piece)
{
    for (const uint8_t *at = piece.data, *end = at + piece.length; at < end;) {
        const uint8_t *quote = memchr(at, '"', (size_t)(end - at)), *stop = quote ? quote + 1 : end;
        if (!feed(reader, at, (size_t)(stop - at)) &&
            (reader->is_field_quoted || !quote || !feed_stray_quote(reader, quote)))
            return false;
        at = stop;
    }
    return true;
}

static void pass_over_broken_record(struct reader *reader, struct bytes piece, bool spans_lines)
{
    reader->fault =
        "a quote is not closed, or text follows the closing one; inside quotes, write a quote twice";
    reader->is_stuck = spans_lines;
    for (size_t length = 0; piece.length > 0 && !ends_line(piece) && !reader->is_stuck;
         length += piece.length) {
        piece = next_piece(reader);
        reader->is_stuck = length > reader->record_bytes_max;
    }
    csv_free(&reader->parser);
    start_parser(reader);
}

static bool read_csv(struct reader *reader)
{
    reader->is_whole = false;
    for (size_t length = 0; !reader->is_whole && !reader->is_stuck;) {
        uint64_t line = reader->lines_ended + 1;
        if (length == 0)
            reader->line = line;
        struct bytes piece = next_piece(reader);
        if (piece.length == 0) {
            if (csv_fini(&reader->parser, on_csv_field, on_csv_record, reader) != 0)
                get_stuck(reader, "a quote is never closed");
            return reader->is_whole || reader->is_stuck;
        }
        if (!parse_piece(reader, piece)) {
            pass_over_broken_record(reader, piece, line > reader->line);
            break;
        }
        bool was_empty_line = ends_line(piece) && reader->count == 0 && !reader->parser.quoted;
        length = was_empty_line ? 0 : length + piece.length;
        if (length > reader->record_bytes_max)
            get_stuck(reader, "the row is longer than 130 MiB; is a quote never closed?");
    }
    return true;
}

static bool read_json(struct reader *reader)
{
    struct buffer *line = &reader->json_line;
    buffer_clear(line);
    reader->line = reader->lines_ended + 1;
    for (struct bytes piece; (piece = next_piece(reader)).length > 0;) {
        buffer_append_needed(line, piece);
        if (line->length > reader->record_bytes_max) {
            get_stuck(reader, "the line is longer than 130 MiB");
            return true;
        }
        if (ends_line(piece))
            break;
    }
    size_t length = line->length;
    buffer_append_needed(line, bytes_of("", 1));
    const char *fault = json_line_split(bytes_of(line->data, length), add_field, reader);
    reader->fault = fault ? fault : reader->fault;
    return length > 0;
}

bool reader_next(struct reader *reader)
{
    reader->count = 0;
    reader->fault = NULL;
    buffer_clear(&reader->texts);
    while (reader->count == 0 && !reader->fault)
        if (reader->is_stuck ||
            !(reader->dialect.format == FORMAT_CSV ? read_csv(reader) : read_json(reader)))
            return false;
    for (size_t i = 0, at = 0; i < reader->count; at += reader->fields[i++].length + 1)
        reader->fields[i].text = (char *)reader->texts.data + at;
    return true;
}
