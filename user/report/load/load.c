/* Merges recordings into a profile. */
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "report/load/filter.h"
#include "report/load/identity.h"
#include "report/load/load_memory.h"
#include "report/load/load_requests.h"
#include "report/load/load_stacks.h"
#include "report/load/names.h"
#include "report/load/narrow.h"
#include "report/load/top_levels.h"
#include "report/model/idle.h"
#include "report/model/launchers.h"
#include "report/model/waits.h"
#include "store/sqlite/reader.h"

_Static_assert(STORE_MAX_DEPTH <= PROFILE_MAX_DEPTH, "a recording's stacks must fit a profile");

/* Format 1 adds the time in which a process did not run to the span of the last tick, which stands for at most this. */
#define FORMAT_1_TICK (100 * NS_PER_MS)

struct interval {
    int64_t start, end;
};

struct loader {
    struct profile *profile;
    struct filter filter;
    struct stack_loader stacks;
    struct request_loader requests;
    struct memory_loader memory;
    struct top_levels top_levels;
    struct identities known;
    struct intern note_keys;
    struct intern resource_keys;
    struct resource_vec resources; /* each once */
    VEC(struct interval) covered;
    int64_t all_weights; /* if this does not overflow, no sum does */

    /* Of the recording that is being read. A process or thread that the filter drops has no entry. */
    const struct store_info *info;
    struct source_recording source;
    bool has_news, has_repeats; /* processes of which it tells something new, and nothing new */
    struct map processes, threads;
    struct id_vec resource_numbers; /* 1 + the index of each among all */
};

static uint32_t index_of(const struct map *ids, uint32_t id)
{
    const struct map_entry *entry = map_find(ids, id);
    return entry ? entry->number : PROFILE_NONE;
}

static int set_index(struct map *ids, uint32_t id, uint32_t index)
{
    struct map_entry *entry = map_insert(ids, id);
    if (entry)
        entry->number = index;
    return entry ? 0 : -ENOMEM;
}

static int count_weight(struct loader *loader, int64_t weight)
{
    loader->all_weights += MAX(weight, 0);
    if (loader->all_weights < INT64_MAX / 2)
        return 0;
    log_error("%s is damaged: its weights add up to more than a century", loader->info->name);
    return -ERANGE;
}

/* Moves a life into the profile's time. One with no end lasted as long as the recording. */
static void place_life(const struct loader *loader, int64_t *start, int64_t *end)
{
    *end = *end > 0 && *end >= *start ? *end + loader->source.start : loader->source.end;
    *start = MIN(*start + loader->source.start, *end);
}

/* The time from which the recording is the first to tell of a process. */
static int64_t new_from(const struct loader *loader, uint32_t process, int matter)
{
    return loader->known.processes.items[process].new_from[matter];
}

/* What a counter of a life in this recording adds to what earlier ones had. */
static int64_t new_count(const struct loader *loader, uint32_t process, int64_t start, int64_t end, int64_t count)
{
    int64_t from = new_from(loader, process, MATTER_COUNTERS);
    return from <= start ? count : from >= end ? 0 : FIGURE_UNKNOWN;
}

static bool is_repeat(const struct loader *loader, uint32_t process, int64_t end)
{
    for (int matter = 0; matter < MATTER_COUNT; matter++) {
        if (loader->source.tells[matter] && new_from(loader, process, matter) < MAX(end, 1))
            return false;
    }
    return true;
}

static void merge_process(struct loader *loader, struct process_event *known, struct process_event process)
{
    loader->profile->has_overlap |= new_from(loader, process.id, MATTER_COUNTERS) > 0;
    process.allocated_objects = figure_add(
        known->allocated_objects, new_count(loader, process.id, process.start, process.end, process.allocated_objects));
    process.cpu = figure_add(known->cpu, new_count(loader, process.id, process.start, process.end, process.cpu));
    process.start = MIN(process.start, known->start);
    process.end = MAX(process.end, known->end);
    process.is_estimated &= known->is_estimated;
    process.gvl_method |= known->gvl_method;
    process.gc_method |= known->gc_method;
    process.lock_method |= known->lock_method;
    process.fiber_method |= known->fiber_method;
    process.has_missed_requests |= known->has_missed_requests;
    process.was_oom_killed |= known->was_oom_killed;
    process.has_scheduler |= known->has_scheduler;
    *known = process;
}

static int add_process(void *context, const struct process_event *given)
{
    struct loader *loader = context;
    struct profile *profile = loader->profile;
    struct process_event process = *given;
    TRY(profile_keep_text(profile, &process.directory));
    TRY(top_levels_add_directory(&loader->top_levels, process.directory));
    if (!filter_keeps_process(&loader->filter, given))
        return 0;

    const char **texts[] = {&process.command, &process.ruby_version, &process.cgroup,  &process.container_id,
                            &process.pod_uid, &process.systemd_unit, &process.rack_app};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        TRY(profile_keep_text(profile, texts[i]));
    place_life(loader, &process.start, &process.end);
    TRY(count_weight(loader, process.allocated_objects));
    TRY(count_weight(loader, process.cpu));
    if (profile->is_partial)
        process.allocated_objects = process.cpu = FIGURE_UNKNOWN;

    TRY(identify_process(&loader->known, profile, &loader->source, &process));
    TRY(set_index(&loader->processes, given->id, process.id));
    *(is_repeat(loader, process.id, process.end) ? &loader->has_repeats : &loader->has_news) = true;
    if (process.id == profile->processes.count)
        return vec_push(&profile->processes, process);
    merge_process(loader, &profile->processes.items[process.id], process);
    return 0;
}

static int add_thread(void *context, const struct thread_event *given)
{
    struct loader *loader = context;
    struct profile *profile = loader->profile;
    struct thread_event thread = *given;
    thread.process = index_of(&loader->processes, given->process);
    place_life(loader, &thread.start, &thread.end);
    if (thread.process == PROFILE_NONE || !thread_matches(given, loader->filter.given.thread) ||
        is_repeat(loader, thread.process, thread.end))
        return 0;

    TRY(profile_keep_text(profile, &thread.name));
    TRY(count_weight(loader, thread.gvl_acquisitions));
    thread.gvl_acquisitions = new_count(loader, thread.process, thread.start, thread.end, thread.gvl_acquisitions);
    if (filter_cuts_threads(&loader->filter))
        thread.gvl_acquisitions = thread.gvl_longest_wait = FIGURE_UNKNOWN;

    TRY(identify_thread(&loader->known, profile, &loader->source, &thread));
    TRY(set_index(&loader->threads, given->id, thread.id));
    if (thread.id == profile->threads.count)
        return vec_push(&profile->threads, thread);

    struct thread_event *known = &profile->threads.items[thread.id];
    thread.start = MIN(thread.start, known->start);
    thread.end = MAX(thread.end, known->end);
    thread.is_estimated &= known->is_estimated;
    thread.is_ruby |= known->is_ruby;
    thread.gvl_acquisitions = figure_add(thread.gvl_acquisitions, known->gvl_acquisitions);
    thread.gvl_longest_wait = MAX(thread.gvl_longest_wait, known->gvl_longest_wait);
    *known = thread;
    return 0;
}

static int add_frame(void *context, const struct frame *frame)
{
    return stack_loader_add_frame(&((struct loader *)context)->stacks, frame);
}

static int add_run(void *context, uint32_t parent, const uint32_t *frames, size_t count)
{
    return stack_loader_add_run(&((struct loader *)context)->stacks, parent, frames, count);
}

/* Turns a recording's ids into the profile's. `labels` comes as those of the event's own. Returns 1, or 0 if the filter
 * drops the event. */
static int translate(struct loader *loader, int64_t start, int64_t duration, uint32_t *thread, uint32_t *stack,
                     uint32_t *labels, uint32_t *request)
{
    TRY(top_levels_name(&loader->top_levels, loader->profile)); /* the filter goes by the names */
    *thread = index_of(&loader->threads, *thread);
    const char *class = profile_label(loader->profile, stack_loader_labels(&loader->stacks, *labels), "class");
    *labels = stack_loader_labels(&loader->stacks, *stack);
    if (class)
        TRY(stack_loader_add_label(&loader->stacks, (struct label){"class", class}, labels));
    *stack = loader->stacks.stacks.items[*stack];
    TRY(request_loader_label(&loader->requests, &loader->stacks, start, duration, request, labels));
    return *thread == PROFILE_NONE || (loader->filter.given.request && !*request)
               ? 0
               : filter_keeps_stack(&loader->filter, loader->profile, *stack, *labels);
}

/* Cuts an event to the filter's times and to what is new. Gives the share that is left, or less than 0. */
static double cut(const struct loader *loader, uint32_t process, int matter, int64_t *start, int64_t *duration)
{
    return filter_cut(&loader->filter, new_from(loader, process, matter), start, duration);
}

static uint32_t process_of(const struct loader *loader, uint32_t thread)
{
    return loader->profile->threads.items[thread].process;
}

static int add_sample(void *context, const struct sample_event *given)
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
        .metric = metric,
        .flags = given->flags,
    };
    int is_kept = translate(loader, sample.time, 0, &sample.thread, &sample.stack, &sample.labels, &sample.request);
    if (is_kept <= 0)
        return is_kept;
    if (metrics[metric].is_level)
        return filter_cut(&loader->filter, 0, &sample.time, &(int64_t){0}) < 0 ? 0 : count_weight(loader, sample.weight) ?: vec_push(&loader->memory.samples, sample);
    if (cut(loader, process_of(loader, sample.thread), metric, &sample.time, &(int64_t){0}) < 0)
        return 0;
    TRY(count_weight(loader, sample.weight));
    return vec_push(&loader->profile->samples, sample);
}

/* Gives 1 + its index among all. */
static int number_resource(struct loader *loader, struct resource resource, uint32_t *number)
{
    TRY(profile_keep_text(loader->profile, &resource.name));
    uint64_t key[] = {resource.kind, resource.number, (uintptr_t)resource.name, resource.end};
    int is_new = intern_bytes(&loader->resource_keys, key, sizeof(key), number);
    ++*number;
    return is_new > 0 ? vec_push(&loader->resources, resource) : is_new;
}

static int add_resource(void *context, const struct resource *given)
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

static int add_span(void *context, const struct span_event *given)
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
    int is_kept =
        translate(loader, span.start, MAX(span.duration, 1), &span.thread, &span.stack, &span.labels, &span.request);
    double share =
        is_kept > 0 ? cut(loader, process_of(loader, span.thread), METRIC_WALL, &span.start, &span.duration) : -1;
    if (share < 0)
        return MIN(is_kept, 0);
    span.chance = (float)(chance_of(loader, given) / fmax(share, given->ticks ? 1.0 / given->ticks : 1));
    span.ticks = part_of(given->ticks, share);
    span.gvl_held = part_of(given->gvl_held, share);
    span.gvl_wait = part_of(given->gvl_wait, share);
    span.gvl_blame = part_of(given->gvl_blame, share);
    span.lock_wait = part_of(given->lock_wait, share);
    span.lock_blame = part_of(given->lock_blame, share);
    span.fiber_wait = part_of(given->fiber_wait, share);
    TRY(count_weight(loader, MAX(MAX(span.lock_wait, span.lock_blame), span.fiber_wait)));
    TRY(count_weight(loader, MAX(MAX(span.duration, span.gvl_held), MAX(span.gvl_wait, span.gvl_blame))));
    return vec_push(&loader->profile->spans, span);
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
    int is_kept = interval.thread != PROFILE_NONE && (!filter->request || (uint32_t)filter->request == given->id) &&
                          cut(loader, process_of(loader, interval.thread), MATTER_COUNTERS, &end, &(int64_t){0}) >= 0
                      ? filter_keeps_stack(&loader->filter, loader->profile, 0, labels)
                      : 0;
    TRY(is_kept);
    TRY(count_weight(loader, interval.duration));
    return request_loader_add(&loader->requests, loader->profile, &interval, labels, is_kept);
}

static int add_interval(void *context, const struct interval_event *given)
{
    struct loader *loader = context;
    uint32_t wait;
    switch (given->kind) {
    case INTERVAL_GVL_HOLD:
    case INTERVAL_GVL_WAIT:
        return add_gvl(loader, given);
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

static int add_gc(void *context, const struct gc_event *given)
{
    struct loader *loader = context;
    struct gc_event cycle = *given;
    cycle.process = index_of(&loader->processes, given->process);
    cycle.thread = index_of(&loader->threads, given->thread);
    cycle.stack = loader->stacks.stacks.items[given->stack];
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
    return vec_push(&loader->profile->gc_cycles, cycle);
}

static int add_level(void *context, const struct level_event *given)
{
    struct loader *loader = context;
    struct level_event level = *given;
    level.process = index_of(&loader->processes, given->process);
    level.time += loader->source.start;
    return level.process == PROFILE_NONE ? 0 : memory_loader_add_level(loader->profile, &loader->filter, level);
}

static int add_snapshot(void *context, const struct snapshot_event *given)
{
    struct loader *loader = context;
    struct snapshot_event event = *given;
    event.time += loader->source.start;
    event.process = filter_cut(&loader->filter, 0, &event.time, &(int64_t){0}) < 0
                        ? PROFILE_NONE
                        : index_of(&loader->processes, given->process);
    return memory_loader_add_snapshot(&loader->memory, loader->profile, event);
}

static int add_heap_row(void *context, const struct heap_row *row)
{
    struct loader *loader = context;
    TRY(count_weight(loader, MAX(MAX(row->objects, row->bytes), MAX(MAX(row->old_objects, row->private_bytes),
                                                                    MAX(row->kept_objects, row->kept_bytes)))));
    return memory_loader_add_row(&loader->memory, loader->profile, *row);
}

static int add_loss(void *context, enum loss_kind kind, uint64_t count)
{
    struct loader *loader = context;
    if (loader->has_news || !loader->has_repeats)
        loader->profile->losses[kind] += count;
    return count_weight(loader, (int64_t)count);
}

static int add_note(void *context, const struct note_event *given)
{
    struct loader *loader = context;
    struct note_event note = *given;
    note.process = index_of(&loader->processes, given->process);
    if (given->process && note.process == PROFILE_NONE)
        return 0;
    TRY(profile_keep_text(loader->profile, &note.text));

    uint32_t id;
    uint64_t key[] = {note.process, note.topic, (uintptr_t)note.text, note.subject};
    int is_new = intern_bytes(&loader->note_keys, key, sizeof(key), &id);
    return is_new > 0 ? vec_push(&loader->profile->notes, note) : is_new;
}

static void merge_settings(struct profile *profile, const struct store_info *info)
{
    const struct recording_event *recording = &info->recording;
    profile->has_native |= recording->has_native;
    profile->has_requests |= recording->has_requests;
    profile->has_kernel |= recording->has_kernel;
    profile->has_format_1 |= info->version == 1;
    profile->is_complete &= info->is_complete;
    profile->period = MAX(profile->period, recording->period);
}

static int add_recording(struct loader *loader, const struct store_reader *reader)
{
    static const struct store_visitor visitor = {
        add_process, add_thread, add_frame, add_run,      add_resource, add_interval, add_sample,
        add_span,    add_gc,     add_level, add_snapshot, add_heap_row, add_loss,     add_note,
    };
    struct profile *profile = loader->profile;
    const struct store_info *info = store_reader_info(reader);

    merge_settings(profile, info);
    if (loader->source.number == 0)
        profile->unix_start = info->recording.unix_start;
    int64_t start = MAX(info->recording.unix_start - profile->unix_start, 0);
    struct source_recording *source = &loader->source;
    *source = (struct source_recording){
        source->number + 1, info->recording.host,           info->recording.boot_id, start,
        start + info->end,  .tells[MATTER_COUNTERS] = true,
    };
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        bool is_listed = recording_has_metric(&info->recording, metrics[metric].name);
        profile->has_metric[metric] |= is_listed;
        source->tells[metric] = is_listed && (metric == METRIC_WALL || !metrics[metric].is_of_spans);
    }
    TRY(profile_keep_text(profile, &source->host));
    TRY(profile_keep_text(profile, &source->boot_id));
    profile->host = !profile->host || profile->host == source->host ? source->host : "several hosts";
    TRY(vec_push(&loader->covered, (struct interval){source->start, source->end}));

    loader->info = info;
    loader->has_news = loader->has_repeats = false;
    map_clear(&loader->processes);
    map_clear(&loader->threads);
    loader->resource_numbers.count = 0;
    request_loader_begin_recording(&loader->requests);
    TRY(stack_loader_begin_recording(&loader->stacks));
    loader->memory.snapshots.count = 0;
    size_t levels = loader->memory.samples.count;
    TRY(store_scan(reader, &visitor, loader));
    if (info->recording.has_retained && (!loader->filter.given.to || source->start < loader->filter.given.to))
        memory_loader_replace(&loader->memory, profile, &loader->known, source->number, levels);
    return top_levels_name(&loader->top_levels, profile);
}

#define COMPARE_BY(name, type, field)                                                                                  \
    static int name(const void *left, const void *right)                                                               \
    {                                                                                                                  \
        return COMPARE(((const type *)left)->field, ((const type *)right)->field);                                     \
    }
COMPARE_BY(compare_intervals, struct interval, start)
COMPARE_BY(compare_samples, struct profile_sample, time)
COMPARE_BY(compare_spans, struct profile_span, start)
COMPARE_BY(compare_gvl, struct interval_event, start)
COMPARE_BY(compare_gc, struct gc_event, start)

static void measure_time(struct loader *loader)
{
    struct profile *profile = loader->profile;
    const struct profile_filter *filter = &loader->filter.given;
    int64_t reached = profile->start = filter->from;

    vec_sort(&loader->covered, compare_intervals);
    vec_each(part, &loader->covered) {
        int64_t start = MAX(part->start, reached), end = filter->to ? MIN(part->end, filter->to) : part->end;
        profile->duration += MAX(end - start, 0);
        reached = MAX(reached, end);
    }
    profile->end = reached;
}

static int begin(struct loader *loader, const struct profile_filter *filter)
{
    *loader = (struct loader){.profile = calloc(1, sizeof(*loader->profile))};
    struct profile *profile = loader->profile;
    if (!profile)
        return -ENOMEM;
    TRY(filter_init(&loader->filter, filter));
    profile->is_complete = true;
    profile->is_partial = filter_cuts_threads(&loader->filter) || loader->filter.given.thread;
    profile->is_filtered = profile->is_partial || loader->filter.given.pid_count;
    return stack_loader_init(&loader->stacks, profile);
}

static int finish(struct loader *loader, int error, struct profile **out)
{
    struct profile *profile = loader->profile;
    if (error == 0) {
        measure_time(loader);
        error = memory_loader_finish(&loader->memory, profile) ?: launchers_mark(profile) ?: idle_mark_spans(profile) ?: profile_narrow(profile, &loader->filter.given) ?: waits_name_spans(profile, &loader->resources);
    }
    filter_release(&loader->filter);
    stack_loader_release(&loader->stacks);
    memory_loader_release(&loader->memory);
    request_loader_release(&loader->requests);
    top_levels_release(&loader->top_levels);
    identities_release(&loader->known);
    intern_release(&loader->note_keys);
    intern_release(&loader->resource_keys);
    vec_release(&loader->resources);
    vec_release(&loader->resource_numbers);
    vec_release(&loader->covered);
    map_release(&loader->processes);
    map_release(&loader->threads);

    if (error < 0) {
        if (error == -ENOMEM)
            log_error("out of memory while reading the recording");
        profile_free(profile);
        return error;
    }
    profile->host = profile->host ?: "";
    map_release(&profile->stacks.branches); /* it serves only to add stacks */
    vec_sort(&profile->samples, compare_samples);
    vec_sort(&profile->spans, compare_spans);
    vec_sort(&profile->gvl_intervals, compare_gvl);
    vec_sort(&profile->gc_cycles, compare_gc);
    *out = profile;
    return 0;
}

/* One of the recordings to load, which is open already or has a path. */
struct input {
    const struct store_reader *reader;
    const char *path;
    int64_t unix_start;
    size_t place;
};

static int compare_inputs(const void *left, const void *right)
{
    const struct input *a = left, *b = right;
    return a->unix_start != b->unix_start ? COMPARE(a->unix_start, b->unix_start) : COMPARE(a->place, b->place);
}

/* Learns when it starts, and with a loader reads it. One file is open at a time: an agent may have left thousands. */
static int visit(struct input *input, struct loader *loader)
{
    struct store_reader *opened = NULL;
    if (!input->reader)
        TRY(store_open(input->path, &opened));
    input->unix_start = store_reader_info(input->reader ?: opened)->recording.unix_start;
    int error = loader ? add_recording(loader, input->reader ?: opened) : 0;
    store_reader_free(opened);
    return error;
}

static int load(struct store_reader *const *readers, const char *const *paths, size_t count,
                const struct profile_filter *filter, struct profile **out)
{
    struct loader loader;
    VEC(struct input) inputs = {0};
    int error = begin(&loader, filter);
    for (size_t i = 0; i < count && error == 0; i++) {
        struct input input = {readers ? readers[i] : NULL, paths ? paths[i] : NULL, .place = i};
        error = visit(&input, NULL) ?: vec_push(&inputs, input);
    }
    vec_sort(&inputs, compare_inputs);
    vec_each(input, &inputs)
        error = error ?: visit(input, &loader);
    vec_release(&inputs);
    return finish(&loader, error, out);
}

int profile_load(struct store_reader *const *readers, size_t count, const struct profile_filter *filter,
                 struct profile **out)
{
    return load(readers, NULL, count, filter, out);
}

int profile_load_files(const char *const *paths, size_t count, const struct profile_filter *filter,
                       struct profile **out)
{
    return load(NULL, paths, count, filter, out);
}
