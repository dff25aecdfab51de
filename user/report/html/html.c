/* The page gets every event and every frame, so that it can filter and reshape them without us. */
#include "report/html/html.h"

#include <math.h>

#include "report/export/tracks.h"
#include "report/format/format.h"
#include "report/html/html_data.h"
#include "report/html/html_frames.h"
#include "report/html/html_head.h"

/* A variance over the square of its weight, as in struct profile_span. Columns hold integers, so it goes as its bits.
 */
static int64_t chance_bits(double chance)
{
    uint32_t bits;
    memcpy(&bits, &(float){(float)chance}, sizeof(bits));
    return bits;
}

static void add_events(struct html_data *data, const struct profile *profile, const uint32_t *stack_of)
{
    HTML_COLUMN(data, "samples.time", &profile->samples, true, row->time);
    HTML_COLUMN(data, "samples.weight", &profile->samples, true, row->weight);
    HTML_COLUMN(data, "samples.thread", &profile->samples, false, row->thread);
    HTML_COLUMN(data, "samples.stack", &profile->samples, false, stack_of[row->stack]);
    HTML_COLUMN(data, "samples.labels", &profile->samples, false, row->labels);
    HTML_COLUMN(data, "samples.metric", &profile->samples, false, row->metric);
    HTML_COLUMN(data, "samples.chance", &profile->samples, false,
                chance_bits(sample_variance(profile, row) > 0 ? 1.0 / row->count : 0));

    HTML_COLUMN(data, "spans.start", &profile->spans, true, row->start);
    HTML_COLUMN(data, "spans.duration", &profile->spans, false, row->duration);
    HTML_COLUMN(data, "spans.held", &profile->spans, false, row->gvl_held);
    HTML_COLUMN(data, "spans.wait", &profile->spans, false, row->gvl_wait);
    HTML_COLUMN(data, "spans.blame", &profile->spans, false, row->gvl_blame);
    HTML_COLUMN(data, "spans.lockWait", &profile->spans, false, row->lock_wait);
    HTML_COLUMN(data, "spans.lockBlame", &profile->spans, false, row->lock_blame);
    HTML_COLUMN(data, "spans.holder", &profile->spans, false, (int32_t)row->holder);
    HTML_COLUMN(data, "spans.fiberWait", &profile->spans, false, row->fiber_wait);
    HTML_COLUMN(data, "spans.waitsFor", &profile->spans, false, row->wait);
    HTML_COLUMN(data, "spans.thread", &profile->spans, false, row->thread);
    HTML_COLUMN(data, "spans.stack", &profile->spans, false, stack_of[row->stack]);
    HTML_COLUMN(data, "spans.labels", &profile->spans, false, row->labels);
    HTML_COLUMN(data, "spans.lock", &profile->spans, false, row->lock);
    HTML_COLUMN(data, "spans.state", &profile->spans, false, shown_state(row));
    HTML_COLUMN(data, "spans.chance", &profile->spans, false, chance_bits(row->chance));

    HTML_COLUMN(data, "gvl.start", &profile->gvl_intervals, true, row->start);
    HTML_COLUMN(data, "gvl.duration", &profile->gvl_intervals, false, row->duration);
    HTML_COLUMN(data, "gvl.thread", &profile->gvl_intervals, false, row->thread);
    HTML_COLUMN(data, "gvl.stack", &profile->gvl_intervals, false, stack_of[row->stack]);
    HTML_COLUMN(data, "gvl.lock", &profile->gvl_intervals, false, row->resource.number);
    HTML_COLUMN(data, "gvl.isWait", &profile->gvl_intervals, false, row->kind == INTERVAL_GVL_WAIT);

    HTML_COLUMN(data, "levels.time", &profile->levels, true, row->time);
    HTML_COLUMN(data, "levels.process", &profile->levels, false, row->process);
    HTML_COLUMN(data, "levels.rss", &profile->levels, false, row->peak_rss);
    HTML_COLUMN(data, "levels.objects", &profile->levels, false, row->live_objects);

    HTML_COLUMN(data, "gc.start", &profile->gc_cycles, true, row->start);
    HTML_COLUMN(data, "gc.process", &profile->gc_cycles, false, row->process);
    HTML_COLUMN(data, "gc.minor", &profile->gc_cycles, false, row->minor);
    HTML_COLUMN(data, "gc.major", &profile->gc_cycles, false, row->major);
    HTML_COLUMN(data, "gc.reason", &profile->gc_cycles, false, html_data_string(data, row->major_by ?: row->reason));
    HTML_COLUMN(data, "gc.cpu", &profile->gc_cycles, false, row->cpu);
    HTML_COLUMN(data, "gc.pause", &profile->gc_cycles, false, row->pause);
}

static void add_trend(struct html_data *data, const struct profile *profile)
{
    HTML_COLUMN(data, "trend.start", &profile->trend, true, row->start);
    HTML_COLUMN(data, "trend.duration", &profile->trend, true, row->duration);
    HTML_COLUMN(data, "trend.cpu", &profile->trend, false, row->cpu);
    HTML_COLUMN(data, "trend.gvlWait", &profile->trend, false, row->gvl_wait);
    HTML_COLUMN(data, "trend.gc", &profile->trend, false, row->gc);
    HTML_COLUMN(data, "trend.requests", &profile->trend, false, row->requests);
    HTML_COLUMN(data, "trend.requestTime", &profile->trend, false, row->request_time);
    HTML_COLUMN(data, "trend.longestRequest", &profile->trend, false, row->longest_request);
    HTML_COLUMN(data, "gaps.start", &profile->gaps, true, row->start);
    HTML_COLUMN(data, "gaps.end", &profile->gaps, true, row->end);
}

int write_heap_html(const struct profile *before, const struct profile *profile, const struct write_options *options,
                    FILE *out)
{
    struct html_data data = {0};
    uint32_t *stack_of = calloc(profile->stacks.count, sizeof(*stack_of));
    if (stack_of && html_frames_add(&data, profile, stack_of) == 0)
        add_events(&data, profile, stack_of);
    else
        data.failed = true;
    free(stack_of);
    if (profile->grain || options->has_history)
        add_trend(&data, profile);
    return html_data_write(&data, html_head(before, profile, options), out);
}

int write_html(const struct profile *profile, const struct write_options *options, FILE *out)
{
    return write_heap_html(NULL, profile, options, out);
}

/* A diff travels as a profile with a thread for each side, and a sample for each self weight. */
int write_diff_html(const struct diff *diff, const struct write_options *options, FILE *out)
{
    struct html_data data = {0};
    VEC(struct profile_sample) samples = {0};
    for (uint32_t node = 1; node < diff->stacks.count; node++) {
        for (enum diff_side side = DIFF_BEFORE; side <= DIFF_AFTER; side++) {
            struct profile_sample sample = {
                .weight = diff->nodes[node].weights.self[side], .thread = side, .stack = node};
            data.failed |= sample.weight > 0 && vec_push(&samples, sample) < 0;
        }
    }
    HTML_COLUMN(&data, "samples.time", &samples, false, 0);
    HTML_COLUMN(&data, "samples.weight", &samples, false, row->weight);
    HTML_COLUMN(&data, "samples.thread", &samples, false, row->thread);
    HTML_COLUMN(&data, "samples.stack", &samples, true, row->stack);
    HTML_COLUMN(&data, "samples.labels", &samples, false, 0);
    HTML_COLUMN(&data, "samples.metric", &samples, false, diff->metric);
#define VARIANCE diff->nodes[row->stack].weights.self_variance[row->thread]
    HTML_COLUMN(&data, "samples.chance", &samples, false, chance_bits(VARIANCE / pow((double)row->weight, 2)));
#undef VARIANCE
    vec_release(&samples);

    html_frames_add_diff(&data, diff);
    return html_data_write(&data, html_diff_head(diff, &options->view), out);
}
