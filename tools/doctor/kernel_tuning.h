/* Findings from how the kernel's scheduler and the CPUs are set up. It only reads. Any thread. */
#pragma once

#include "doctor/examination.h"
#include "doctor/findings.h"

void kernel_tuning_diagnose(const struct examination *examination, struct findings *findings);
