/* Cuts a source into records, and those into fields. It knows nothing of columns. Several may read one
 * source. The main thread only. */
#pragma once

#include "import_export/format.h"
#include "import_export/source.h"

#include <csv.h>

enum {
    READER_FIELDS_MAX = 2048,
    READER_RECORD_MIB_MAX = 130 /* the largest row that a table holds, in hex */
};

struct dialect {
    enum format format;
    char delimiter;
    bool is_padded; /* blanks around fields are only for the eye */
};

enum field_form { FIELD_BARE, FIELD_QUOTED, FIELD_NULL };

struct field {
    char *text; /* a NUL follows it, and it may be changed */
    size_t length;
    enum field_form form;
};

struct reader {
    /* The record that was read last. In JSON, names and values take turns. */
    uint64_t line; /* where it starts */
    size_t count;
    struct field fields[READER_FIELDS_MAX];
    const char *fault; /* why it is malformed, or NULL */
    bool is_stuck;     /* after that fault, nobody can tell where the next record starts */

    struct source *source;
    struct dialect dialect;
    size_t record_bytes_max;
    uint64_t offset, lines_ended;
    char chunk[SOURCE_CHUNK_BYTES];
    size_t chunk_at, chunk_length;
    bool follows_return, is_whole, is_field_quoted;
    struct csv_parser parser;
    struct buffer texts, json_line;
};

struct reader *reader_new(struct source *source, struct dialect dialect);
/* False at the end. It passes over empty lines. */
bool reader_next(struct reader *reader);
void reader_free(struct reader *reader);
