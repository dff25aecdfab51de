/* Private to loading: fills a profile's trend. */
#pragma once

#include "report/model/profile.h"

/* Makes its rows, which are aligned to the clock but for the first and the last. Returns 0 or -ENOMEM. */
int trend_begin(struct profile *profile, int64_t start, int64_t end, int64_t slot);

/* Shares some totals out among the rows that their time covers. What lies just outside goes to the nearest. */
void trend_add(struct profile *profile, const struct trend_event *totals);
