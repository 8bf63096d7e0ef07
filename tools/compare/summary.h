/* What the terminal report and the HTML report both say: their tables, and a few sentences. The caller frees
 * each result. The main thread only. */
#pragma once

#include "compare/sheet.h"
#include "compare/verdict.h"

typedef struct sheet summary_sheet(const struct comparison *comparison, const struct verdict *verdict);

summary_sheet summary_measured;
summary_sheet summary_target; /* no rows without --p99 */
summary_sheet summary_phases; /* no rows if there was only one */
summary_sheet summary_curve;  /* no rows without --curve */
summary_sheet summary_threads;
summary_sheet summary_stages;
summary_sheet summary_kernel;
summary_sheet summary_projected;

char *summary_machine(const struct comparison *comparison);

struct headline {
    char text[LABEL_BYTES + 40];
};

/* "Recommended: single" */
struct headline summary_headline(const struct verdict *verdict);

/* "node on CPUs 0-3, client on 4-5" */
char *summary_placement(const struct comparison *comparison, const struct run *run);

/* "recommended", "tie", "same" (as another), "errors" or "". */
const char *summary_standing(const struct comparison *comparison, const struct verdict *verdict,
                             const struct run *run);

/* What follows "limited by", such as "work in ldm" or "too few CPUs". */
struct cell summary_bottleneck(const struct bottleneck *bottleneck);
