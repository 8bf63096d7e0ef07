/* Turns the request into runs: each layout at each responsiveness, checked as batond will check it, and
 * placed on the machine's CPUs. It starts nothing. The main thread only. */
#pragma once

#include "compare/comparison.h"

enum { RUNS_MAX = 256 };

/* A failure is a wrong call or configuration. */
bool lineup_plan(struct comparison *comparison, struct failure *failure);

/* The "Key=Value" settings of a run's new node, after those of its file; later ones win. The list ends with
 * NULL, and lineup_free_assignments() frees it. */
char **lineup_assignments(const struct request *request, const struct run *run);
void lineup_free_assignments(char **assignments);
