/* Merges recordings into a profile. */
#include "report/load/load.h"

#include <string.h>

#include "base/clock.h"
#include "report/load/events/loader.h"
#include "report/load/names.h"
#include "report/load/narrow.h"
#include "report/load/sums/trend.h"
#include "report/model/idle.h"
#include "report/model/launchers.h"
#include "report/model/waits.h"

_Static_assert(STORE_MAX_DEPTH <= PROFILE_MAX_DEPTH, "a recording's stacks must fit a profile");

#define SHORTEST_GAP (100 * NS_PER_MS) /* windows are placed by the wall clock, and may seem to part by a little */

static int set_index(struct map *ids, uint32_t id, uint32_t index)
{
    struct map_entry *entry = map_insert(ids, id);
    if (entry)
        entry->number = index;
    return entry ? 0 : -ENOMEM;
}

/* Moves a life into the profile's time. One with no end lasted as long as the recording. */
static void place_life(const struct loader *loader, int64_t *start, int64_t *end)
{
    *end = *end > 0 && *end >= *start ? *end + loader->source.start : loader->source.end;
    *start = MIN(*start + loader->source.start, *end);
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
    process.own_id = given->id;
    TRY(profile_keep_text(profile, &process.directory));
    TRY(top_levels_add_directory(&loader->top_levels, process.directory));
    if (!filter_keeps_process(&loader->filter, given))
        return 0;

    const char **texts[] = {&process.command, &process.ruby_version, &process.cgroup,   &process.container_id,
                            &process.pod_uid, &process.systemd_unit, &process.rack_app, &process.service,
                            &process.pod,     &process.namespace};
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
    thread.own_id = given->id;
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

static int add_level(void *context, const struct level_event *given)
{
    struct loader *loader = context;
    struct level_event level = *given;
    level.process = index_of(&loader->processes, given->process);
    level.time += loader->source.start;
    return level.process == PROFILE_NONE
               ? 0
               : memory_loader_add_level(&loader->memory, loader->profile, &loader->filter, level);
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

/* It ends the stretch that the recording has covered so far, and begins another. */
static int add_gap(void *context, const struct gap_event *gap)
{
    struct loader *loader = context;
    struct gap_event *last = vec_last(&loader->covered),
                     rest = {MAX(gap->end + loader->source.start, last->start), last->end};
    last->end = MIN(last->end, gap->start + loader->source.start);
    return vec_push(&loader->covered, rest);
}

static int add_trend(void *context, const struct trend_event *given)
{
    struct loader *loader = context;
    struct trend_event totals = *given;
    totals.start += loader->source.start;
    TRY(count_weight(loader,
                     MAX(MAX(totals.cpu, totals.gc), MAX(MAX(totals.gvl_wait, totals.requests), totals.request_time))));
    if (loader->source.is_of_sums && loader->has_news &&
        filter_cut(&loader->filter, 0, &totals.start, &totals.duration) > 0)
        trend_add(loader->profile, &totals);
    return 0;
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
    /* Each window of a day could have its own wording, so in sums the last one stands. */
    uint64_t key[] = {note.process, note.topic, loader->profile->grain ? 0 : (uintptr_t)note.text, note.subject};
    int is_new = intern_bytes(&loader->note_keys, key, sizeof(key), &id);
    if (is_new == 0)
        loader->profile->notes.items[id] = note;
    return is_new > 0 ? vec_push(&loader->profile->notes, note) : is_new;
}

static void merge_settings(struct profile *profile, const struct store_info *info)
{
    const struct recording_event *recording = &info->recording;
    profile->has_native |= recording->has_native;
    profile->has_requests |= recording->has_requests;
    profile->has_kernel |= recording->has_kernel;
    profile->has_format_1 |= info->version == 1 || recording->has_format_1;
    profile->is_partial |= recording->is_partial;
    profile->is_filtered |= recording->is_partial;
    profile->is_complete &= info->is_complete;
    profile->period = MAX(profile->period, recording->period);
}

/* The trend of sums is that of all they hold. */
static bool can_follow_trend(const struct filter *filter)
{
    return !filter->compiled && !filter->given.label_count && !filter->given.request && !filter->given.thread &&
           !filter->given.pid_count;
}

static int scan(struct loader *loader, const struct store_reader *reader)
{
    const struct profile *profile = loader->profile;
    struct store_visitor visitor = {
        loader->plan.is_trend_only && loader->source.is_of_sums,
        add_process,
        add_thread,
        add_frame,
        add_run,
        load_resource,
        load_interval,
        load_sample,
        load_span,
        load_gc,
        add_level,
        add_snapshot,
        add_heap_row,
        add_gap,
        add_trend,
        add_loss,
        add_note,
    };
    if (loader->source.is_of_sums && !can_follow_trend(&loader->filter))
        loader->profile->trend.count = 0;
    TRY(store_scan(reader, &visitor, loader));
    size_t rows = profile->stacks.count + 4 * (profile->samples.count + profile->spans.count + profile->threads.count);
    return loader->plan.most_rows && rows > loader->plan.most_rows ? -E2BIG : 0;
}

int loader_add(struct loader *loader, const struct store_reader *reader)
{
    struct profile *profile = loader->profile;
    const struct store_info *info = store_reader_info(reader);

    merge_settings(profile, info);
    if (loader->source.number == 0 && !loader->plan.unix_start)
        profile->unix_start = info->recording.unix_start;
    int64_t start = MAX(info->recording.unix_start - profile->unix_start, 0);
    struct source_recording *source = &loader->source;
    *source = (struct source_recording){
        source->number + 1, info->recording.host,       info->recording.boot_id,        start,
        start + info->end,  info->recording.grain != 0, .tells[MATTER_COUNTERS] = true,
    };
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        bool is_listed = recording_has_metric(&info->recording, metrics[metric].name);
        profile->has_metric[metric] |= is_listed;
        source->tells[metric] = is_listed && (metric == METRIC_WALL || !metrics[metric].is_of_spans);
    }
    TRY(profile_keep_text(profile, &source->host));
    TRY(profile_keep_text(profile, &source->boot_id));
    profile->host = !profile->host || profile->host == source->host ? source->host : "several hosts";
    profile->boot_id = !profile->boot_id || profile->boot_id == source->boot_id ? source->boot_id : "";
    TRY(vec_push(&loader->covered, (struct gap_event){source->start, source->end}));

    loader->info = info;
    loader->has_news = loader->has_repeats = false;
    map_clear(&loader->processes);
    map_clear(&loader->threads);
    loader->resource_numbers.count = 0;
    request_loader_begin_recording(&loader->requests, source->is_of_sums);
    TRY(stack_loader_begin_recording(&loader->stacks));
    loader->memory.snapshots.count = 0;
    size_t levels = loader->memory.samples.count;
    TRY(scan(loader, reader));
    if (info->recording.has_retained && (!loader->filter.given.to || source->start < loader->filter.given.to))
        memory_loader_replace(&loader->memory, profile, &loader->known, source->number, levels);
    return top_levels_name(&loader->top_levels, profile);
}

#define COMPARE_BY(name, type, field)                                                                                  \
    static int name(const void *left, const void *right)                                                               \
    {                                                                                                                  \
        return COMPARE(((const type *)left)->field, ((const type *)right)->field);                                     \
    }
COMPARE_BY(compare_intervals, struct gap_event, start)
COMPARE_BY(compare_samples, struct profile_sample, time)
COMPARE_BY(compare_spans, struct profile_span, start)
COMPARE_BY(compare_gvl, struct interval_event, start)
COMPARE_BY(compare_gc, struct gc_event, start)

static int measure_time(struct loader *loader)
{
    struct profile *profile = loader->profile;
    const struct profile_filter *filter = &loader->filter.given;
    int64_t reached = profile->start = filter->from;

    vec_sort(&loader->covered, compare_intervals);
    vec_each(part, &loader->covered) {
        int64_t start = MAX(part->start, reached), end = filter->to ? MIN(part->end, filter->to) : part->end;
        if (end > start && start - reached >= SHORTEST_GAP)
            TRY(vec_push(&profile->gaps, (struct gap_event){reached, start}));
        profile->duration += MAX(end - start, 0);
        reached = end > start ? end : reached;
    }
    profile->end = reached;
    return 0;
}

int loader_new(const struct profile_filter *filter, const struct load_plan *plan, struct loader **out)
{
    struct loader *loader = *out = calloc(1, sizeof(*loader));
    struct profile *profile = loader ? loader->profile = calloc(1, sizeof(*profile)) : NULL;
    if (!profile)
        return -ENOMEM;
    loader->plan = *plan;
    loader->memory.step = plan->level_step;
    profile->unix_start = plan->unix_start;
    profile->grain = plan->grain;
    TRY(filter_init(&loader->filter, filter));
    profile->is_complete = true;
    profile->is_partial = filter_cuts_threads(&loader->filter) || loader->filter.given.thread;
    profile->is_filtered = profile->is_partial || loader->filter.given.pid_count;
    TRY(stack_loader_init(&loader->stacks, profile));
    loader->stacks.merges_places = plan->merges_places;
    return plan->slot ? trend_begin(profile, loader->filter.given.from, plan->end, plan->slot) : 0;
}

/* What the windows among its recordings have added would pass for the whole. */
static void keep_only_trend(struct profile *profile)
{
    profile->samples.count = profile->spans.count = profile->requests.count = profile->gc_cycles.count = 0;
    profile->has_requests = false;
    memset(profile->has_metric, false, sizeof(profile->has_metric));
}

static int complete(struct loader *loader)
{
    struct profile *profile = loader->profile;
    TRY(measure_time(loader));
    TRY(memory_loader_finish(&loader->memory, profile));
    if (loader->plan.is_trend_only)
        keep_only_trend(profile);
    TRY(launchers_mark(profile));
    TRY(idle_mark_spans(profile));
    TRY(profile_narrow(profile, &loader->filter.given));
    return waits_name_spans(profile);
}

int loader_finish(struct loader *loader, int error, struct profile **out)
{
    if (!loader)
        return error;
    struct profile *profile = loader->profile;
    sums_release(&loader->sums);
    error = error ?: complete(loader);
    filter_release(&loader->filter);
    stack_loader_release(&loader->stacks);
    memory_loader_release(&loader->memory);
    request_loader_release(&loader->requests);
    top_levels_release(&loader->top_levels);
    identities_release(&loader->known);
    intern_release(&loader->note_keys);
    intern_release(&loader->resource_keys);
    vec_release(&loader->resource_numbers);
    vec_release(&loader->covered);
    map_release(&loader->processes);
    map_release(&loader->threads);
    free(loader);

    if (error < 0) {
        if (error == -ENOMEM)
            log_error("out of memory while reading the recording");
        profile_free(profile);
        return error;
    }
    profile->host = profile->host ?: "";
    profile->boot_id = profile->boot_id ?: "";
    map_release(&profile->stacks.branches); /* it serves only to add stacks */
    vec_sort(&profile->samples, compare_samples);
    vec_sort(&profile->spans, compare_spans);
    vec_sort(&profile->gvl_intervals, compare_gvl);
    vec_sort(&profile->gc_cycles, compare_gc);
    *out = profile;
    return 0;
}

static int compare_readers(const void *left, const void *right, void *context)
{
    struct store_reader *const *readers = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(store_reader_info(readers[a])->recording.unix_start,
                   store_reader_info(readers[b])->recording.unix_start)
               ?: COMPARE(a, b);
}

int profile_load(struct store_reader *const *readers, size_t count, const struct profile_filter *filter,
                 struct profile **out)
{
    struct loader *loader;
    struct load_plan plan = {0};
    struct id_vec order = {0};
    int error = 0;

    for (uint32_t i = 0; i < count && error == 0; i++) {
        plan.grain = store_reader_info(readers[i])->recording.grain ? GRAIN_WHOLE : plan.grain;
        error = vec_push(&order, i);
    }
    if (order.count)
        qsort_r(order.items, order.count, sizeof(*order.items), compare_readers, (void *)readers);
    error = loader_new(filter, &plan, &loader) ?: error;
    vec_each(index, &order)
        error = error ?: loader_add(loader, readers[*index]);
    vec_release(&order);
    return loader_finish(loader, error, out);
}
