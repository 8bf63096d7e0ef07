/* Findings from what was measured: who or what kept threads from their CPUs. Any thread. */
#pragma once

#include "doctor/examination.h"
#include "doctor/findings.h"

void contention_diagnose(const struct examination *examination, struct findings *findings);

/* Whether it took a noticeable part of a CPU that the node may use. */
bool contention_is_competitor(const struct examination *examination, const struct busy_process *process);
