/* Dates and times as people and spreadsheets write them: 2026-01-31T08:30:00Z, 2026/1/31, 31.01.2026 8:30,
 * 1/31/2026 8:30 PM, 31-Jan-2026, January 31, 2026. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum date_order { ORDER_DAY_FIRST, ORDER_MONTH_FIRST, ORDER_UNKNOWN };
enum date_verdict { DATE_OK, DATE_AMBIGUOUS, DATE_INVALID };

struct moment {
    int64_t us; /* since 1970. A time with no zone is in UTC */
    bool has_time;
};

enum date_verdict date_text_read(const char *text, enum date_order order, struct moment *moment);
