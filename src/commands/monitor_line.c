#include "commands/monitor_line.h"

#include <inttypes.h>

#include "protocol/resp_arguments.h"

/* A line is written while its client waits, and may be four times as long as what it shows. */
#define SHOWN_BYTES_MAX (64 * KIB)

static void write_quoted(struct buffer *line, struct bytes text)
{
    static const char plain[] = "\\\"\n\r\t\a\b", escaped[] = "\\\"nrtab", digits[] = "0123456789abcdef";
    uint8_t *start = buffer_reserve(line, 4 * text.length + strlen(" \"\"")), *next = start;
    if (!start)
        return;
    next = bytes_copy(next, bytes_of_string(" \""));
    for (const uint8_t *byte = text.data; byte < text.data + text.length; byte++) {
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
        size_t room = SHOWN_BYTES_MAX - MIN(line.length, SHOWN_BYTES_MAX);
        if (command->has_secrets)
            argument = bytes_of_string("(redacted)");
        write_quoted(&line, bytes_of(argument.data, MIN(argument.length, room)));
        if (argument.length >= room) {
            write_quoted(&line, bytes_of_string("... (cut short)"));
            break;
        }
    }
    buffer_printf(&line, "\r\n");
    struct key_name topic = monitor_line_topic(hasher);
    if (!line.failed)
        messages_add(messages, memory, &topic, buffer_bytes(&line), 0);
    buffer_free(&line);
}
