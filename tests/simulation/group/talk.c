#include "talk.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/require.h"

#define COMMAND_BYTES_MAX MIB

enum { GREETING_ID = 1 };

void talk_dial(struct talk *talk, unsigned machine)
{
    talk->plug = wires_dial(machine);
}

void talk_dial_native(struct talk *talk, unsigned machine)
{
    struct baton_wire_preamble preamble = {.version = BATON_WIRE_VERSION};
    memcpy(preamble.magic, BATON_WIRE_MAGIC, sizeof preamble.magic);
    talk_dial(talk, machine);
    talk->is_native = true;
    wires_send(talk->plug, bytes_of(&preamble, sizeof preamble));
    talk_say_native(talk, (struct baton_wire_request){.opcode = BATON_WIRE_HELLO}, bytes_of_string(""),
                    bytes_of_string(""));
}

void talk_hang_up(struct talk *talk)
{
    if (talk->plug)
        wires_close(talk->plug);
    tape_take_all(&talk->replies);
    *talk = (struct talk){.replies = talk->replies};
}

static void send_length(struct talk *talk, char type, size_t length)
{
    char line[32];
    wires_send(talk->plug, bytes_of(line, (size_t)snprintf(line, sizeof line, "%c%zu\r\n", type, length)));
}

void talk_say(struct talk *talk, const char *format, ...)
{
    static char command[COMMAND_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(command, sizeof command, format, arguments), word_count = 1;
    va_end(arguments);
    require(length < sizeof command);
    for (const char *space = command; (space = strchr(space, ' ')); space++)
        word_count++;
    send_length(talk, '*', word_count);
    for (const char *word = command, *end; word_count-- > 0; word = end + 1) {
        end = strchrnul(word, ' ');
        send_length(talk, '$', (size_t)(end - word));
        wires_send(talk->plug, bytes_of(word, (size_t)(end - word)));
        wires_send(talk->plug, bytes_of_string("\r\n"));
    }
    talk->awaited++;
}

void talk_say_native(struct talk *talk, struct baton_wire_request header, struct bytes key,
                     struct bytes value)
{
    header.length = (uint32_t)(sizeof header + key.length + value.length);
    header.key_length = (uint32_t)key.length;
    header.id = ++talk->awaited;
    wires_send(talk->plug, bytes_of(&header, sizeof header));
    wires_send(talk->plug, key);
    wires_send(talk->plug, value);
}

/* Its size, or 0 if it is not whole. */
static size_t read_line(struct bytes input, struct reply_line *line)
{
    const uint8_t *end = memchr(input.data, '\n', input.length);
    if (!end)
        return 0;
    size_t size = (size_t)(end + 1 - input.data);
    *line = (struct reply_line){(char)*input.data, .text = bytes_of(input.data + 1, size - 3)};
    if (strchr("*$:", line->type))
        line->number = strtoll((const char *)input.data + 1, NULL, 10);
    if (line->type == '$') {
        line->text = bytes_of(end + 1, (size_t)MAX(line->number, 0));
        size += line->number < 0 ? 0 : line->text.length + 2;
    }
    return size <= input.length ? size : 0;
}

static size_t measure_native(struct bytes input)
{
    struct baton_wire_reply header;
    if (input.length < sizeof header)
        return 0;
    memcpy(&header, input.data, sizeof header);
    return header.length <= input.length ? header.length : 0;
}

bool talk_listen(struct talk *talk)
{
    wires_receive(talk->plug, &talk->replies);
    struct bytes all = tape_bytes(&talk->replies);
    while (talk->awaited) {
        struct bytes rest = bytes_of(all.data + talk->whole_bytes, all.length - talk->whole_bytes);
        struct reply_line line = {0};
        size_t size = talk->is_native ? measure_native(rest) : read_line(rest, &line);
        if (!size)
            return false;
        if (!talk->lines_left) {
            talk->last_start = talk->whole_bytes;
            talk->lines_left = 1;
        }
        talk->whole_bytes += size;
        talk->lines_left += (line.type == '*' ? MAX(line.number, 0) : 0) - 1;
        talk->awaited -= !talk->lines_left;
    }
    return true;
}

struct bytes talk_take_all(struct talk *talk)
{
    struct bytes all = tape_take(&talk->replies, talk->whole_bytes);
    talk->whole_bytes = 0;
    return all;
}

struct bytes talk_take_last(struct talk *talk)
{
    struct bytes all = talk_take_all(talk);
    return bytes_of(all.data + talk->last_start, all.length - talk->last_start);
}

struct reply_line reply_take_line(struct bytes *replies)
{
    struct reply_line line;
    size_t size = read_line(*replies, &line);
    if (!size)
        world_fail("a reply is cut short");
    *replies = bytes_of(replies->data + size, replies->length - size);
    return line;
}

int64_t reply_take_number(struct bytes *replies)
{
    struct reply_line line = reply_take_line(replies);
    if (line.type != ':' && line.type != '$')
        world_fail("a reply is no number: %c%.*s", line.type, (int)line.text.length, line.text.data);
    return line.text.length ? strtoll((const char *)line.text.data, NULL, 10) : 0;
}

int reply_take_native(struct bytes *replies, struct bytes *body)
{
    struct baton_wire_reply header;
    memcpy(&header, replies->data, sizeof header);
    *body = bytes_of(replies->data + sizeof header, header.length - sizeof header);
    *replies = bytes_of(replies->data + header.length, replies->length - header.length);
    return header.status;
}

struct bytes reply_pass_greeting(struct bytes replies)
{
    struct baton_wire_reply first;
    memcpy(&first, replies.data, sizeof first);
    return first.id == GREETING_ID ? bytes_of(replies.data + first.length, replies.length - first.length)
                                   : bytes_of(replies.data, first.length);
}
