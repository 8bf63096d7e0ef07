#include "config/text_file.h"

#include <baton/wire.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

/* Reads one byte past the limit, so that an endless file is refused as quickly as any. */
static bool read_bytes(const char *path, char *text, size_t bytes_max, struct failure *failure)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return failure_set(failure, "can't read %s: %s", path, strerror(errno));
    size_t length = fread(text, 1, bytes_max + 1, file);
    int error = ferror(file) ? errno : 0;
    fclose(file);

    if (error)
        return failure_set(failure, "can't read %s: %s", path, strerror(error));
    if (length > bytes_max)
        return failure_set(failure, "%s is larger than the limit of %s; is it the right file?", path,
                           units_describe_bytes(bytes_max).text);
    if (memchr(text, '\0', length))
        return failure_set(failure,
                           "%s has zero bytes in it, so it is binary or UTF-16; save it as UTF-8 text", path);
    return true;
}

/* `text` has room for one more byte. */
static void normalise(char *text)
{
    const char *from = text;
    if (strncmp(from, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        from += strlen(BYTE_ORDER_MARK);
    char *to = text;
    for (; *from; from++) {
        if (*from != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    }
    if (to > text && to[-1] != '\n')
        *to++ = '\n';
    *to = '\0';
}

char *text_file_read(const char *path, size_t bytes_max, struct failure *failure)
{
    char *text = memory_need(bytes_max + 2);
    if (!read_bytes(path, text, bytes_max, failure)) {
        free(text);
        return NULL;
    }
    normalise(text);
    return text;
}

bool text_file_can_be_read_again(const char *path, struct failure *failure)
{
    struct stat status;
    return !path || stat(path, &status) != 0 || S_ISREG(status.st_mode) ||
           failure_set(failure, "%s is not a regular file, so it can be read only at a start", path);
}

char *text_file_read_password(const char *path, struct failure *failure)
{
    char *whole = text_file_read(path, 8 * (size_t)BATON_PASSWORD_BYTES_MAX, failure);
    if (!whole)
        return NULL;
    /* Blanks around it can't be seen in an editor, so nobody would know to give them to a client. */
    char *text = text_trimmed(whole, strlen(whole));
    explicit_bzero(whole, strlen(whole));
    free(whole);

    size_t length = strlen(text);
    bool has_more_lines = strchr(text, '\n');
    if (length && length <= BATON_PASSWORD_BYTES_MAX && !has_more_lines)
        return text;

    if (has_more_lines)
        failure_set(failure, "%s has several lines; put only the password in it", path);
    else if (length)
        failure_set(failure, "the password in %s is too long; the most is %d bytes", path,
                    BATON_PASSWORD_BYTES_MAX);
    else
        failure_set(failure, "%s is empty; put a password in it", path);
    free(text);
    return NULL;
}
