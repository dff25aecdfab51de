#include <math.h>

#include "base/clock.h"
#include "report/load/events/loader.h"
#include "report/load/sums/trend.h"

/* Format 1 adds the time in which a process did not run to the span of the last tick, which stands for at most this. */
#define FORMAT_1_TICK (100 * NS_PER_MS)

/* Turns a recording's ids into the profile's. `labels` comes as those of the event's own. Returns 1, or 0 if the filter
 * drops the event. */
static int translate(struct loader *loader, int64_t seen, uint32_t *thread, uint32_t *stack, uint32_t *labels,
                     uint32_t *request)
{
    TRY(top_levels_name(&loader->top_levels, loader->profile)); /* the filter goes by the names */
    *thread = index_of(&loader->threads, *thread);
    const char *class = profile_label(loader->profile, stack_loader_labels(&loader->stacks, *labels), "class");
    *labels = stack_loader_labels(&loader->stacks, *stack);
    if (class)
        TRY(stack_loader_add_label(&loader->stacks, (struct label){"class", class}, labels));
    *stack = loader->stacks.stacks.items[*stack];
    TRY(request_loader_label(&loader->requests, &loader->stacks, seen, request, labels));
    return *thread == PROFILE_NONE || (loader->filter.given.request && !*request)
               ? 0
               : filter_keeps_stack(&loader->filter, loader->profile, *stack, *labels);
}

/* Cuts an event to the filter's times and to what is new. Gives the share that is left, or less than 0. */
static double cut(const struct loader *loader, uint32_t process, int matter, int64_t *start, int64_t *duration)
{
    return filter_cut(&loader->filter, new_from(loader, process, matter), start,
                      loader->source.is_of_sums ? &(int64_t){0} : duration);
}

/* A recording of sums brings its own trend. */
static void add_to_trend(struct loader *loader, struct trend_event totals)
{
    if (!loader->source.is_of_sums)
        trend_add(loader->profile, &totals);
}

static uint32_t process_of(const struct loader *loader, uint32_t thread)
{
    return loader->profile->threads.items[thread].process;
}

int load_sample(void *context, const struct sample_event *given)
{
    struct loader *loader = context;
    int metric = metric_of_samples(given->kind);
    if (metric < 0) {
        log_error("the recording has samples of kind %d, which no metric adds up", given->kind);
        return -ENOTSUP;
    }
    struct profile_sample sample = {
        .time = given->time + loader->source.start,
        .weight = given->weight,
        .thread = given->thread,
        .stack = given->stack,
        .labels = given->labels,
        .request = given->request,
        .count = MAX(given->count, 1),
        .metric = metric,
        .flags = given->flags,
    };
    int is_kept = translate(loader, sample.time, &sample.thread, &sample.stack, &sample.labels, &sample.request);
    if (is_kept <= 0)
        return is_kept;
    if (metrics[metric].is_level)
        return filter_cut(&loader->filter, 0, &sample.time, &(int64_t){0}) < 0 ? 0 : count_weight(loader, sample.weight) ?: vec_push(&loader->memory.samples, sample);
    if (cut(loader, process_of(loader, sample.thread), metric, &sample.time, &(int64_t){0}) < 0)
        return 0;
    TRY(count_weight(loader, sample.weight));
    add_to_trend(loader, (struct trend_event){sample.time, .cpu = metric == METRIC_CPU ? sample.weight : 0,
                                              .gc = metric == METRIC_GC ? sample.weight : 0});
    return sums_add_sample(&loader->sums, loader->profile, &sample);
}

/* Gives 1 + its index among all. */
static int number_resource(struct loader *loader, struct resource resource, uint32_t *number)
{
    TRY(profile_keep_text(loader->profile, &resource.name));
    uint64_t key[] = {resource.kind, resource.number, (uintptr_t)resource.name, resource.end};
    int is_new = intern_bytes(&loader->resource_keys, key, sizeof(key), number);
    ++*number;
    return is_new > 0 ? vec_push(&loader->profile->resources, resource) : is_new;
}

int load_resource(void *context, const struct resource *given)
{
    struct loader *loader = context;
    uint32_t number;
    return number_resource(loader, *given, &number) ?: vec_push(&loader->resource_numbers, number);
}

static int64_t part_of(int64_t whole, double share)
{
    return share < 1 ? (int64_t)((double)whole * share + 0.5) : whole;
}

static double chance_of(const struct loader *loader, const struct span_event *span)
{
    if (!span->ticks || span->flags & STACK_NO_SAMPLE)
        return 0;
    double seen = 1;
    if (loader->info->version == 1 && span->duration)
        seen = fmin((double)span->ticks * FORMAT_1_TICK / (double)span->duration, 1);
    return seen * seen / span->ticks;
}

int load_span(void *context, const struct span_event *given)
{
    struct loader *loader = context;
    struct profile_span span = {
        .start = given->start + loader->source.start,
        .duration = given->duration,
        .thread = given->thread,
        .stack = given->stack,
        .lock = given->lock,
        .state = given->state,
        .wait = given->resource ? loader->resource_numbers.items[given->resource - 1] : 0,
        .holder = index_of(&loader->threads, given->holder),
        .fibers = given->fibers,
        .request = given->request,
        .flags = given->flags,
    };
    int64_t seen = (given->seen ?: given->start) + loader->source.start;
    int is_kept = translate(loader, seen, &span.thread, &span.stack, &span.labels, &span.request);
    double share =
        is_kept > 0 ? cut(loader, process_of(loader, span.thread), METRIC_WALL, &span.start, &span.duration) : -1;
    if (share < 0)
        return MIN(is_kept, 0);
    span.chance = (float)(chance_of(loader, given) / fmax(share, given->ticks ? 1.0 / given->ticks : 1));
    span.resource = span.wait;
    span.ticks = part_of(given->ticks, share);
    span.gvl_held = part_of(given->gvl_held, share);
    span.gvl_wait = part_of(given->gvl_wait, share);
    span.gvl_blame = part_of(given->gvl_blame, share);
    span.lock_wait = part_of(given->lock_wait, share);
    span.lock_blame = part_of(given->lock_blame, share);
    span.fiber_wait = part_of(given->fiber_wait, share);
    TRY(count_weight(loader, MAX(MAX(span.lock_wait, span.lock_blame), span.fiber_wait)));
    TRY(count_weight(loader, MAX(MAX(span.duration, span.gvl_held), MAX(span.gvl_wait, span.gvl_blame))));
    if (span.gvl_wait)
        add_to_trend(loader, (struct trend_event){span.start, span.duration, .gvl_wait = span.gvl_wait});
    return sums_add_span(&loader->sums, loader->profile, &span, loader->source.is_of_sums);
}

/* Returns 1 or 0. An event with no stack passes here, and profile_narrow judges it. */
static int passes_by_stack(struct loader *loader, uint32_t given)
{
    uint32_t stack = loader->stacks.stacks.items[given], labels = stack_loader_labels(&loader->stacks, given);
    TRY(top_levels_name(&loader->top_levels, loader->profile));
    return stack ? filter_keeps_stack(&loader->filter, loader->profile, stack, labels) : 1;
}

static int add_gvl(struct loader *loader, const struct interval_event *given)
{
    struct interval_event interval = *given;
    interval.resource.name = NULL; /* a GVL has none, and the text would not last */
    interval.thread = index_of(&loader->threads, given->thread);
    interval.stack = loader->stacks.stacks.items[given->stack];
    interval.start += loader->source.start;
    if (interval.thread == PROFILE_NONE ||
        cut(loader, process_of(loader, interval.thread), METRIC_WALL, &interval.start, &interval.duration) < 0)
        return 0;
    int is_kept = passes_by_stack(loader, given->stack);
    if (is_kept <= 0)
        return is_kept;
    TRY(count_weight(loader, interval.duration));
    return vec_push(&loader->profile->gvl_intervals, interval);
}

/* It counts whole, where it ends. It has no stack, and no label but its endpoint or job. */
static int add_request(struct loader *loader, const struct interval_event *given)
{
    const struct profile_filter *filter = &loader->filter.given;
    struct interval_event interval = *given;
    uint32_t labels = stack_loader_labels(&loader->stacks, given->labels);
    interval.thread = index_of(&loader->threads, given->thread);
    if (interval.thread != PROFILE_NONE)
        TRY(request_loader_name_app(&loader->stacks, process_of(loader, interval.thread), &labels));
    interval.start += loader->source.start;
    int64_t end = interval.start + MAX(interval.duration - interval.earlier, 0);
    int is_kept = interval.thread != PROFILE_NONE &&
                          (!filter->request || ((uint32_t)filter->request == given->id && !given->count)) &&
                          cut(loader, process_of(loader, interval.thread), MATTER_COUNTERS, &end, &(int64_t){0}) >= 0
                      ? filter_keeps_stack(&loader->filter, loader->profile, 0, labels)
                      : 0;
    TRY(is_kept);
    TRY(count_weight(loader, interval.duration));
    if (is_kept && interval.kind == INTERVAL_REQUEST)
        add_to_trend(loader, (struct trend_event){end, .requests = 1, interval.duration, interval.duration});
    return request_loader_add(&loader->requests, loader->profile, &interval, labels, is_kept);
}

int load_interval(void *context, const struct interval_event *given)
{
    struct loader *loader = context;
    uint32_t wait;
    switch (given->kind) {
    case INTERVAL_GVL_HOLD:
    case INTERVAL_GVL_WAIT:
        return loader->profile->grain ? 0 : add_gvl(loader, given);
    case INTERVAL_REQUEST:
    case INTERVAL_JOB:
        return add_request(loader, given);
    case INTERVAL_WAIT:
        return count_weight(loader, MAX(given->duration, given->count)) ?: number_resource(loader, given->resource, &wait) ?: request_loader_add_trips(&loader->requests, loader->profile, given, wait);
    case INTERVAL_KINDS:
        break;
    }
    return 0;
}

int load_gc(void *context, const struct gc_event *given)
{
    struct loader *loader = context;
    struct gc_event cycle = *given;
    cycle.process = index_of(&loader->processes, given->process);
    cycle.thread = index_of(&loader->threads, given->thread);
    cycle.stack = loader->stacks.stacks.items[given->stack];
    cycle.labels = stack_loader_labels(&loader->stacks, given->stack);
    cycle.start += loader->source.start;
    cycle.end = MAX(cycle.end + loader->source.start, cycle.start);
    if (cycle.process == PROFILE_NONE || cut(loader, cycle.process, METRIC_GC, &cycle.start, &(int64_t){0}) < 0)
        return 0;
    bool is_thread_dropped = loader->filter.given.thread && given->thread && cycle.thread == PROFILE_NONE;
    int is_kept = is_thread_dropped ? 0 : passes_by_stack(loader, given->stack);
    if (is_kept <= 0)
        return is_kept;
    TRY(profile_keep_text(loader->profile, &cycle.reason));
    TRY(profile_keep_text(loader->profile, &cycle.major_by));
    TRY(count_weight(loader, MAX(MAX(cycle.cpu, cycle.pause), MAX(cycle.mark, cycle.sweep))));
    cycle.count = MAX(cycle.count, 1);
    return sums_add_cycle(&loader->sums, loader->profile, &cycle);
}
