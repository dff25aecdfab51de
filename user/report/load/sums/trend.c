#include "report/load/sums/trend.h"

#include "report/load/sums/sums.h"

int trend_begin(struct profile *profile, int64_t start, int64_t end, int64_t slot)
{
    for (int64_t next; start < end; start = next) {
        next = MIN(start + slot - (profile->unix_start + start) % slot, end);
        TRY(vec_push(&profile->trend, (struct trend_event){start, .duration = next - start}));
    }
    return 0;
}

static struct trend_event *row_at(const struct profile *profile, int64_t time)
{
    struct trend_event *rows = profile->trend.items;
    if (profile->trend.count == 1 || time < rows[1].start)
        return rows;
    return time >= vec_last(&profile->trend)->start ? vec_last(&profile->trend)
                                                    : rows + 1 + (time - rows[1].start) / rows[1].duration;
}

void trend_add(struct profile *profile, const struct trend_event *totals)
{
    int64_t whole = MAX(totals->duration, 1);
    if (!profile->trend.count)
        return;

    struct trend_event *row = row_at(profile, totals->start);
    for (int64_t from = 0, to; from < whole; from = to, row++) {
        to = row == vec_last(&profile->trend) ? whole : MIN(row[1].start - totals->start, whole);
        row->cpu += share_between(totals->cpu, from, to, whole);
        row->gvl_wait += share_between(totals->gvl_wait, from, to, whole);
        row->gc += share_between(totals->gc, from, to, whole);
        row->requests += share_between(totals->requests, from, to, whole);
        row->request_time += share_between(totals->request_time, from, to, whole);
        row->longest_request = MAX(row->longest_request, totals->longest_request);
    }
}
