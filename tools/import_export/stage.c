#include "import_export/stage.h"

#include <baton/wire_value.h>

#define WINDOW_BYTES (256 * KIB)

struct row_header {
    uint64_t line, length;
};

void stage_add(struct stage *stage, uint64_t line, const baton_value *values, size_t count)
{
    struct row_header header = {.line = line};
    for (size_t i = 0; i < count; i++)
        header.length += baton_wire_value_length(values[i]);
    buffer_need(&stage->row, sizeof header + header.length);
    uint8_t *out = bytes_copy(stage->row.data, bytes_of(&header, sizeof header));
    for (size_t i = 0; i < count; i++)
        out = baton_wire_value_write(out, values[i]);
    scratch_append(&stage->file, bytes_of(stage->row.data, sizeof header + header.length));
    stage->row_count++;
}

void stage_close(struct stage *stage)
{
    scratch_close(&stage->file);
    buffer_free(&stage->row);
    buffer_free(&stage->kept.bits);
}

static struct bytes take(struct stage_cursor *cursor, size_t length)
{
    struct buffer *window = &cursor->window;
    if (cursor->offset + length > cursor->window_offset + window->length) {
        size_t wanted = MIN(MAX(length, WINDOW_BYTES), scratch_length(&cursor->stage->file) - cursor->offset);
        buffer_clear(window);
        buffer_need(window, wanted);
        scratch_read(&cursor->stage->file, cursor->offset, window->data, wanted);
        window->length = wanted;
        cursor->window_offset = cursor->offset;
    }
    struct bytes taken = bytes_of(window->data + (cursor->offset - cursor->window_offset), length);
    cursor->offset += length;
    return taken;
}

bool stage_next(struct stage_cursor *cursor)
{
    if (cursor->offset == scratch_length(&cursor->stage->file))
        return false;
    struct row_header header;
    memcpy(&header, take(cursor, sizeof header).data, sizeof header);
    cursor->line = header.line;
    cursor->row = take(cursor, header.length);
    return true;
}

void stage_unpack(struct bytes row, baton_value *values)
{
    for (size_t at = 0; at < row.length; values++) {
        size_t length = baton_wire_value_read(row.data + at, row.length - at, values);
        require(length > 0);
        at += length;
    }
}
