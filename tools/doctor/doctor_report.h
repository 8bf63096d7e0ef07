/* What `baton doctor` prints on standard output. The main thread only. */
#pragma once

#include "doctor/examination.h"
#include "doctor/findings.h"

void doctor_report_text(const struct examination *examination, const struct findings *findings);
void doctor_report_json(const struct examination *examination, const struct findings *findings);
