/* Findings about huge pages and NUMA placement. It only reads. Any thread. */
#pragma once

#include "doctor/examination.h"
#include "doctor/findings.h"

void memory_tuning_diagnose(const struct examination *examination, struct findings *findings);
