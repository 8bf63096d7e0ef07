/* The forms in which a comparison is shown. The main thread only. */
#pragma once

#include "compare/verdict.h"

enum { REPORT_COLUMNS = 100 };

struct text_style {
    bool is_utf8;
    bool is_verbose; /* all tables, and not just the one that decides */
    bool shows_curve;
};

/* Within REPORT_COLUMNS, but for the line to paste, which is never broken. */
void render_text(FILE *out, const struct comparison *comparison, const struct verdict *verdict,
                 struct text_style style);
json_t *render_json(const struct comparison *comparison, const struct verdict *verdict);
void render_csv(FILE *out, const struct comparison *comparison, const struct verdict *verdict);

/* One file that loads nothing and runs no script. */
void render_html(FILE *out, const struct comparison *comparison, const struct verdict *verdict);

/* What would be measured. */
void render_text_plan(FILE *out, const struct comparison *comparison);
json_t *render_json_plan(const struct comparison *comparison);
