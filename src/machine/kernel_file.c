#include "machine/kernel_file.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct kernel_file kernel_file_read(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    char *path = text_format_list(path_format, arguments);
    va_end(arguments);

    struct kernel_file file = {""};
    FILE *stream = fopen(path, "re");
    free(path);
    if (stream) {
        size_t length = fread(file.text, 1, sizeof file.text - 1, stream);
        if (length && file.text[length - 1] == '\n')
            file.text[length - 1] = '\0';
        fclose(stream);
    }
    return file;
}

bool kernel_file_number(const struct kernel_file *file, const char *key, uint64_t *number)
{
    const char *line = file->text;
    while (strncmp(line, key, strlen(key)) != 0) {
        line = strchr(line, '\n');
        if (!line)
            return false;
        line++;
    }
    const char *digits = text_skip_blanks(line + strlen(key));
    if (!isdigit((unsigned char)*digits))
        return false;
    *number = strtoull(digits, NULL, 10);
    return true;
}
