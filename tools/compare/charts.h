/* The HTML report's pictures, each one inline SVG element. The main thread only. */
#pragma once

#include "compare/verdict.h"

/* Widths that fill half of the page, and all of it. */
enum { CHART_NARROW = 520, CHART_WIDE = 1080 };

/* How many colours the style sheet has for runs, as the classes "run0" and up. */
enum { RUN_COLOURS = 10 };

/* A bar for each run's median rate, with its range and each repeat. */
void charts_rates(FILE *out, const struct comparison *comparison, const struct verdict *verdict,
                  enum figure figure);

/* p99 against the rate achieved, a line for each run. */
void charts_latency(FILE *out, const struct comparison *comparison, const struct verdict *verdict);

/* Work for each operation, stacked by stage. */
void charts_stages(FILE *out, const struct comparison *comparison, double width);

/* A run's threads, the blocks on each, and how busy they were. */
void charts_layout(FILE *out, const struct run *run);
