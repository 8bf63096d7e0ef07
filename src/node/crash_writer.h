/* Formatted output for a signal handler, where stdio is not allowed. All of it is async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct crash_writer {
    int fd;
    bool has_failed;
    size_t length;
    size_t column;
    char text[1024]; /* what is not yet written, and a NUL */
};

/* Control characters but the line end become blanks. */
void crash_writer_text(struct crash_writer *writer, const char *text);
void crash_writer_decimal(struct crash_writer *writer, uint64_t number);
void crash_writer_hex(struct crash_writer *writer, uint64_t number);
/* Blanks up to the column, and at least one. */
void crash_writer_tab(struct crash_writer *writer, size_t column);
void crash_writer_flush(struct crash_writer *writer);
