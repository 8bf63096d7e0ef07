/* One run of `baton import`, which goes through these steps:
 *
 *   heading     finds the format, the delimiter and the heading
 *   inference   with --create: reads the file, and defines a table that holds every value
 *   check       reads the file, and puts the values of each good row in the stage, a temporary file
 *   clashes     finds the staged rows that repeat a key or a unique value, of the file or of the table
 *   load        sends the staged rows
 *
 * Only the last changes anything, and it reads only the stage, so what was checked is what is loaded. A step
 * returns an exit status. The main thread only. */
#pragma once

#include "common/terminal.h"
#include "import_export/bad_rows.h"
#include "import_export/date_text.h"
#include "import_export/names.h"
#include "import_export/number_text.h"
#include "import_export/reader.h"
#include "import_export/stage.h"
#include "table/opened_table.h"

#define ENCODING_HINT "name the file's encoding, as in --encoding windows-1252"

enum existing { EXISTING_REFUSE, EXISTING_KEEP, EXISTING_REPLACE };
enum { NO_COLUMN = -1, IGNORED_COLUMN = -2 };

struct import_options {
    struct target target;
    const char *table, *encoding, *null_word;
    enum format format;
    char delimiter; /* 0 if it is to be found */
    enum decimal_mark decimal_mark;
    enum date_order date_order;
    enum existing existing;
    struct names keys, text_columns;
    bool create, raw, skip_bad_rows, ignore_unknown_columns, dry_run;
};

struct job {
    struct import_options options;
    struct source source;
    struct opened_table opened;
    struct progress progress;

    struct dialect dialect;
    uint64_t heading_line;
    bool is_heading_quoted;
    struct names columns; /* with --create, they grow until the table is defined */
    size_t field_count;   /* up to the last that has a heading */
    int column_of_field[READER_FIELDS_MAX];

    bool has_surveyed_marks;
    unsigned marks_seen[BATON_COLUMNS_MAX]; /* a set of enum decimal_mark */

    struct stage stage;
    struct bad_rows bad_rows;
    uint64_t due_count; /* rows to load */
    uint64_t loaded_count, kept_count;
    uint64_t unknown_count; /* were sent, and may have been loaded */
};

int heading_find(struct job *job);
int inference_define_table(struct job *job);
int check_rows(struct job *job);
int clashes_find(struct job *job);
int load_rows(struct job *job);
