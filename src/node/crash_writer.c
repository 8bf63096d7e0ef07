#include "node/crash_writer.h"

#include <unistd.h>

static void put(struct crash_writer *writer, char character)
{
    if (writer->length == sizeof writer->text - 1)
        crash_writer_flush(writer);
    writer->text[writer->length++] = character;
    writer->text[writer->length] = '\0';
    writer->column = character == '\n' ? 0 : writer->column + 1;
}

static void put_number(struct crash_writer *writer, uint64_t number, unsigned base)
{
    if (number >= base)
        put_number(writer, number / base, base);
    put(writer, "0123456789abcdef"[number % base]);
}

void crash_writer_text(struct crash_writer *writer, const char *text)
{
    for (; *text; text++)
        put(writer, (unsigned char)*text < ' ' && *text != '\n' ? ' ' : *text);
}

void crash_writer_decimal(struct crash_writer *writer, uint64_t number)
{
    put_number(writer, number, 10);
}

void crash_writer_hex(struct crash_writer *writer, uint64_t number)
{
    crash_writer_text(writer, "0x");
    put_number(writer, number, 16);
}

void crash_writer_tab(struct crash_writer *writer, size_t column)
{
    do
        put(writer, ' ');
    while (writer->column < column);
}

void crash_writer_flush(struct crash_writer *writer)
{
    writer->has_failed |= write(writer->fd, writer->text, writer->length) != (ssize_t)writer->length;
    writer->length = 0;
}
