#include "commands/monitor_line.h"

#include <inttypes.h>

#include "protocol/resp_arguments.h"

/* A line is written while its client waits. */
#define SHOWN_BYTES_MAX (64 * KIB)

/* False if the line had no room for all of it. */
static bool write_quoted(struct buffer *line, struct bytes text)
{
    static const char plain[] = "\\\"\n\r\t\a\b", escaped[] = "\\\"nrtab", digits[] = "0123456789abcdef";
    size_t room = SHOWN_BYTES_MAX - MIN(line->length, SHOWN_BYTES_MAX);
    uint8_t *start = buffer_reserve(line, MIN(4 * text.length, room) + strlen(" \"\\xff\"")), *next = start;
    if (!start || !room)
        return false;
    next = bytes_copy(next, bytes_of_string(" \""));
    const uint8_t *byte = text.data, *end = text.data + text.length;
    for (; byte < end && next < start + room; byte++) {
        const char *special = memchr(plain, *byte, sizeof plain - 1);
        if (special)
            next = bytes_copy(next, bytes_of((char[]){'\\', escaped[special - plain]}, 2));
        else if (*byte < ' ' || *byte > '~')
            next = bytes_copy(next, bytes_of((char[]){'\\', 'x', digits[*byte >> 4], digits[*byte & 15]}, 4));
        else
            *next++ = *byte;
    }
    *next++ = '"';
    line->length += (size_t)(next - start);
    return byte == end;
}

void monitor_line_add(struct messages *messages, struct quota *memory, const struct key_hasher *hasher,
                      const struct monitored *command)
{
    struct buffer line = {0};
    buffer_printf(&line, "+%" PRId64 ".%06" PRId64 " [%u %s]", command->unix_us / 1000000,
                  command->unix_us % 1000000, command->database, command->source);
    struct bytes rest = command->arguments;
    write_quoted(&line, resp_arguments_take(&rest));
    for (struct bytes argument; resp_arguments_next(&rest, &argument);) {
        if (!write_quoted(&line, command->has_secrets ? bytes_of_string("(redacted)") : argument)) {
            buffer_printf(&line, " \"... (cut short)\"");
            break;
        }
    }
    buffer_printf(&line, "\r\n");
    struct key_name topic = monitor_line_topic(hasher);
    if (!line.failed)
        messages_add(messages, memory, &topic, buffer_bytes(&line), 0);
    buffer_free(&line);
}
