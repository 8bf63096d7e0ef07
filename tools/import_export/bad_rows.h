/* What is wrong with a file: which rows are bad, and why the first few are. The main thread only. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* A bit for each line. All zeros is an empty set. */
struct line_set {
    struct buffer bits;
};

bool line_set_has(const struct line_set *set, uint64_t line);
void line_set_add(struct line_set *set, uint64_t line);

struct complaint {
    uint64_t line;
    char *column; /* NULL if it is about the whole row */
    char *message;
};

struct bad_rows {
    size_t complaints_max; /* set only this */
    uint64_t count;
    struct line_set lines;
    struct complaint *complaints; /* about the earliest lines, in their order */
    size_t complaint_count;
    bool is_file_refused;
    struct complaint refusal;
};

/* Both return false, and take NULL for `column`. A row counts once, however much is wrong with it. */
__attribute__((format(printf, 4, 5))) bool bad_rows_add(struct bad_rows *bad, uint64_t line,
                                                        const char *column, const char *format, ...);
/* For what no skipping of rows mends, such as a doubt about how the whole file is meant. */
__attribute__((format(printf, 4, 5))) bool bad_rows_refuse(struct bad_rows *bad, uint64_t line,
                                                           const char *column, const char *format, ...);

/* On standard error. */
void bad_rows_print(const struct bad_rows *bad, const char *file_name);
json_t *bad_rows_to_json(const struct bad_rows *bad);
void bad_rows_free(struct bad_rows *bad);
