#include "import_export/source.h"

#include "common/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOT_UTF_8 "\xFF"

/* UTF-32's comes before UTF-16's, which it starts with. */
static const struct mark {
    const char *bytes;
    size_t length;
    const char *encoding;
} MARKS[] = {{"\xEF\xBB\xBF", 3, NULL},
             {"\xFF\xFE\0\0", 4, "UTF-32LE"},
             {"\0\0\xFE\xFF", 4, "UTF-32BE"},
             {"\xFF\xFE", 2, "UTF-16LE"},
             {"\xFE\xFF", 2, "UTF-16BE"}};

static void read_raw(struct source *source)
{
    source->raw_length +=
        fread(source->raw + source->raw_length, 1, sizeof source->raw - source->raw_length, source->file);
    if (ferror(source->file))
        exit(cli_fail(EXIT_FAILED, "can't read %s: %m", source->name));
}

static void drop_raw(struct source *source, size_t length)
{
    source->raw_length -= length;
    memmove(source->raw, source->raw + length, source->raw_length);
}

/* A mark says more than the flag does. */
static const char *take_mark(struct source *source, const char *encoding)
{
    for (const struct mark *mark = MARKS; mark < MARKS + COUNT_OF(MARKS); mark++) {
        if (source->raw_length >= mark->length && memcmp(source->raw, mark->bytes, mark->length) == 0) {
            drop_raw(source, mark->length);
            source->start += mark->length;
            return mark->encoding;
        }
    }
    return encoding;
}

int source_open(struct source *source, const char *path, const char *encoding)
{
    bool is_dash = strcmp(path, "-") == 0;
    source->name = is_dash ? "standard input" : path;
    source->file = is_dash ? stdin : fopen(path, "re");
    struct stat status;
    if (!source->file || fstat(fileno(source->file), &status) != 0)
        return cli_fail(EXIT_WRONG_CALL, "can't read %s: %m", source->name);
    if (S_ISDIR(status.st_mode))
        return cli_fail(EXIT_WRONG_CALL, "%s is a folder; name a file", source->name);
    source->start = S_ISREG(status.st_mode) ? (uint64_t)ftello(source->file) : 0;
    read_raw(source);
    encoding = take_mark(source, encoding);
    if (encoding && (intptr_t)(source->converter = iconv_open("UTF-8", encoding)) == -1)
        return cli_fail(EXIT_WRONG_CALL, "unknown encoding \"%.100s\"; `iconv --list` names them", encoding);
    source->is_converted = encoding;
    source->is_spooled = encoding || !S_ISREG(status.st_mode);
    source->size = source->is_spooled ? 0 : (uint64_t)status.st_size;
    return EXIT_OK;
}

/* Returns how many raw bytes it used. */
static size_t convert(struct source *source)
{
    char converted[SOURCE_CHUNK_BYTES], *in = source->raw, *out = converted;
    size_t left = source->raw_length, room = sizeof converted;
    int error = iconv(source->converter, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
    scratch_append(&source->spool, bytes_of(converted, sizeof converted - room));
    bool is_invalid = error == EILSEQ || (error == EINVAL && feof(source->file));
    if (is_invalid)
        scratch_append(&source->spool, bytes_of_string(NOT_UTF_8));
    return source->raw_length - left + is_invalid;
}

static bool spool_more(struct source *source)
{
    if (!feof(source->file))
        read_raw(source);
    if (source->raw_length == 0)
        return false;
    if (!source->is_converted)
        scratch_append(&source->spool, bytes_of(source->raw, source->raw_length));
    drop_raw(source, source->is_converted ? convert(source) : source->raw_length);
    return true;
}

size_t source_read(struct source *source, uint64_t offset, char *out)
{
    if (!source->is_spooled) {
        ssize_t length =
            pread(fileno(source->file), out, SOURCE_CHUNK_BYTES, (off_t)(source->start + offset));
        if (length < 0)
            exit(cli_fail(EXIT_FAILED, "can't read %s: %m", source->name));
        return (size_t)length;
    }
    while (scratch_length(&source->spool) <= offset)
        if (!spool_more(source))
            return 0;
    size_t length = MIN(SOURCE_CHUNK_BYTES, scratch_length(&source->spool) - offset);
    scratch_read(&source->spool, offset, out, length);
    return length;
}

void source_close(struct source *source)
{
    if (source->file && source->file != stdin)
        fclose(source->file);
    if (source->is_converted)
        iconv_close(source->converter);
    scratch_close(&source->spool);
}
