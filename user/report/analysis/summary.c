#include "report/analysis/summary.h"

#include <math.h>

#include "base/text/units.h"
#include "report/load/names.h"

/*
 * A thread is idle if it ran, or was blocked in its work, for a small share of its life, unless the GVL is what kept it
 * from running. A timer thread in a busy process waits for the GVL too, but mostly sleeps. The workers of a server
 * under a light load are not idle: they do more than next to nothing, and no thread beside them does far more.
 */
#define IDLE_SHARE_OF_LIFE 0.02
#define IDLE_SHARE_OF_BUSIEST 0.1
#define NEXT_TO_NOTHING 0.005 /* of its life */
#define STRAY_SAMPLES 2
#define IDLE_WAIT_SHARE_OF_LIFE 0.33

/* More would only make a hostile recording slow. */
#define MAX_NAMED_FIGURES 1024

const char *figure_method_name(enum figure_method method)
{
    static const char *const names[] = {NULL, "sampled", "probes", "mixed"};
    return names[method];
}

int64_t summary_working_time(const struct process_summary *process)
{
    int64_t sum = 0;
    for (size_t state = 0; state < ARRAY_SIZE(process->working); state++)
        sum += process->working[state];
    return sum;
}

const char *summary_why_unknown(const struct profile *profile, uint32_t process, enum metric metric)
{
    const char *note = profile_note(profile, process, metrics[metric].topic);
    if (profile->has_metric[metric])
        return note ?: (metrics[metric].is_level ? profile_note(profile, process, NOTE_ALLOC) : NULL) ?: "it could not be read from this process";
    return note && !metrics[metric].is_opt_in ? note : metrics[metric].if_absent;
}

bool summary_knows(const struct summary *summary, enum metric metric)
{
    bool is_known = !summary->process_count;
    for (size_t i = 0; i < summary->process_count; i++)
        is_known |= summary->processes[i].total[metric] != FIGURE_UNKNOWN;
    return is_known;
}

int64_t summary_own_total(const struct profile *profile, const struct summary *summary, uint32_t process,
                          enum metric metric)
{
    const struct process_event *event = &profile->processes.items[process];
    int64_t total = summary->processes[process].total[metric];
    if (!event->is_estimated || total == FIGURE_UNKNOWN)
        return total;
    if (metric == METRIC_CPU)
        return event->cpu;
    return !metrics[metric].is_of_spans || metric_method(metric, event) == METHOD_PROBES ? total : FIGURE_UNKNOWN;
}

static int add_named(struct figure_vec *figures, const char *name, int64_t value)
{
    if (figures->count >= MAX_NAMED_FIGURES)
        name = "others";
    vec_each(figure, figures) {
        if (figure->name == name || strcmp(figure->name, name) == 0) {
            figure->value += value;
            return 0;
        }
    }
    return vec_push(figures, (struct named_figure){name, value});
}

int named_figure_compare(const void *left, const void *right)
{
    const struct named_figure *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : strcmp(a->name, b->name);
}

static void count_flags(struct sample_counts *counts, uint8_t flags, uint64_t count)
{
    if (flags & STACK_NO_SAMPLE)
        return;
    counts->taken += count;
    counts->truncated += flags & STACK_TRUNCATED ? count : 0;
    counts->unresolved += flags & STACK_UNRESOLVED ? count : 0;
    counts->native_incomplete += flags & STACK_NATIVE_INCOMPLETE ? count : 0;
    counts->class_missing += flags & STACK_CLASS_MISSING ? count : 0;
    counts->out_of_time += flags & STACK_OUT_OF_TIME ? count : 0;
}

/* The file name of the library that a leaf is in; NULL if it is Ruby's own work. */
static const char *library_of(const struct profile *profile, uint32_t frame)
{
    const struct profile_function *function = profile_function_of(profile, frame);
    if (function->kind != FRAME_NATIVE || profile->frames.items[frame].flags & (FRAME_DISPATCH | FRAME_JIT))
        return NULL;
    if (function->module == PROFILE_NONE)
        return "[unknown]";
    const struct module_info *module = &profile->modules.items[function->module];
    return module->is_ruby ? NULL : path_base(module->path);
}

static int split_cpu(struct cpu_split *split, const struct profile *profile, uint32_t stack, int64_t weight)
{
    const struct trie_node *nodes = profile->stacks.items;
    bool is_jit = false;
    for (uint32_t node = stack; node; node = nodes[node].parent) {
        uint8_t kind = profile_function_of(profile, nodes[node].value)->kind;
        uint8_t flags = profile->frames.items[nodes[node].value].flags;
        if (kind == FRAME_GC || flags & FRAME_COMPILER) {
            *(kind == FRAME_GC ? &split->gc : &split->compiler) += weight;
            return 0;
        }
        is_jit = flags & FRAME_JIT;
        if (kind == FRAME_RUBY)
            break;
    }

    const char *library = stack ? library_of(profile, nodes[stack].value) : "[unknown]";
    if (library) {
        split->native += weight;
        return add_named(&split->libraries, library, weight);
    }
    if (profile_function_of(profile, nodes[stack].value)->kind == FRAME_KERNEL) {
        split->kernel += weight;
    } else {
        split->ruby += weight;
        split->jit += is_jit ? weight : 0;
    }
    return 0;
}

static int64_t *part_without_samples(struct cpu_split *split, const struct profile *profile, uint32_t stack)
{
    const char *name = stack ? profile_function_of(profile, profile->stacks.items[stack].value)->name : "";
    return strcmp(name, "[starting]") == 0  ? &split->starting
           : strcmp(name, "[exiting]") == 0 ? &split->exiting
                                            : &split->unknown;
}

static int add_samples(struct summary *summary, const struct profile *profile)
{
    vec_each(sample, &profile->samples) {
        struct process_summary *process = &summary->processes[profile->threads.items[sample->thread].process];
        process->total[sample->metric] += sample->weight;
        process->alloc_samples +=
            sample->metric == METRIC_ALLOC && !(sample->flags & STACK_NO_SAMPLE) ? sample->count : 0;
        if (sample->metric != METRIC_CPU)
            continue;
        count_flags(&summary->samples, sample->flags, sample->count);
        summary->threads[sample->thread].cpu += sample->weight;
        if (sample->flags & STACK_NO_SAMPLE) {
            *part_without_samples(&process->cpu, profile, sample->stack) += sample->weight;
            continue;
        }
        process->samples += sample->count;
        TRY(split_cpu(&process->cpu, profile, sample->stack, sample->weight));
    }
    summary->samples.lost = profile->losses[LOSS_SAMPLES_RING] + profile->losses[LOSS_SAMPLES_QUEUE];
    summary->samples.taken += summary->samples.lost;
    return 0;
}

/* `places` maps a process and a lock to 1 + its index. */
static int add_to_lock(struct process_summary *process, struct map *places, uint32_t process_index,
                       const struct profile_span *span)
{
    if (!span->gvl_held && !span->gvl_wait)
        return 0;
    struct map_entry *place = map_insert(places, (uint64_t)process_index << 32 | span->lock);
    if (!place)
        return -ENOMEM;
    if (!place->number) {
        TRY(vec_push(&process->locks, (struct lock_summary){.lock = span->lock}));
        place->number = process->locks.count;
    }
    process->locks.items[place->number - 1].held += span->gvl_held;
    process->locks.items[place->number - 1].wait += span->gvl_wait;
    return 0;
}

static int add_spans(struct summary *summary, const struct profile *profile)
{
    struct map places = {0};
    int error = 0;
    vec_each(span, &profile->spans) {
        struct thread_summary *thread = &summary->threads[span->thread];
        count_flags(&summary->ticks, span->flags, span->lock_blame || span->fiber_wait ? 0 : span->ticks);
        thread->wall += span->duration;
        thread->state[span->state] += span->duration;
        thread->idle += span->is_idle ? span->duration : 0;
        if (span->state == THREAD_BLOCKED && !span->is_idle && span->flags & STACK_NO_SAMPLE)
            thread->unseen += span->duration;
        thread->gvl_held += span->gvl_held;
        thread->held_variance += span_variance(span, span->gvl_held);
        thread->blocked_variance += span->state == THREAD_BLOCKED ? span_variance(span, span->duration) : 0;
        thread->gvl_wait += span->gvl_wait;
        thread->gvl_blame += span->gvl_blame;

        uint32_t index = profile->threads.items[span->thread].process;
        struct process_summary *process = &summary->processes[index];
        error = error ? error : add_to_lock(process, &places, index, span);
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            process->total[metric] += span_weight(span, metric);
        process->gvl_held += span->gvl_held;
        process->stopped = MAX(process->stopped, thread->state[THREAD_STOPPED]);
    }
    summary->ticks.lost = profile->losses[LOSS_TICKS];
    summary->ticks.taken += summary->ticks.lost;
    map_release(&places);
    return error;
}

static void add_gc_figures(struct gc_summary *sum, const struct gc_summary *part)
{
    sum->minor = figure_add(sum->minor, part->minor);
    sum->major = figure_add(sum->major, part->major);
    sum->compactions = figure_add(sum->compactions, part->compactions);
    sum->cpu = figure_add(sum->cpu, part->cpu);
    sum->mark = figure_add(sum->mark, part->mark);
    sum->sweep = figure_add(sum->sweep, part->sweep);
    sum->pause = figure_add(sum->pause, part->pause);
    bool is_missing = sum->longest_pause == FIGURE_UNKNOWN || part->longest_pause == FIGURE_UNKNOWN;
    sum->longest_pause = is_missing ? FIGURE_UNKNOWN : MAX(sum->longest_pause, part->longest_pause);
    sum->major_cpu += part->major_cpu;
}

static int add_gc_cycles(struct summary *summary, const struct profile *profile)
{
    vec_each(cycle, &profile->gc_cycles) {
        struct gc_summary *gc = &summary->processes[cycle->process].gc;
        add_gc_figures(gc, &(struct gc_summary){true, cycle->minor, cycle->major, cycle->compactions, cycle->cpu,
                                                cycle->mark, cycle->sweep, cycle->pause, cycle->longest_pause,
                                                .major_cpu = cycle->major ? MAX(cycle->cpu, 0) : 0});
        if (!profile->grain)
            heap_trend_add(&gc->heap, profile, cycle);

        /* The reasons are those of the last cycle alone. */
        if (cycle->reason && (cycle->minor || cycle->major))
            TRY(add_named(&gc->reasons, cycle->reason, cycle->count));
        uint32_t explained = cycle->major && cycle->major_by ? cycle->count : 0;
        if (explained)
            TRY(add_named(&gc->major_by, cycle->major_by, explained));
        if (cycle->major > explained)
            TRY(add_named(&gc->major_by, "unknown", cycle->major - explained));
    }
    return 0;
}

static void add_levels(struct summary *summary, const struct profile *profile)
{
    vec_each(process, &profile->processes)
        sizes_begin(&summary->processes[process->id].sizes);
    vec_each(level, &profile->levels)
        sizes_add(&summary->processes[level->process].sizes, profile, level);
    vec_each(process, &profile->processes)
        sizes_end(&summary->processes[process->id].sizes, profile, process);
}

/* How long it ran, or was blocked in its work. */
static int64_t busy_time(const struct thread_summary *thread)
{
    const int64_t *state = thread->state;
    int64_t running = time_on_cpu(state);
    return MAX(running, MAX(thread->cpu, thread->gvl_held)) + state[THREAD_BLOCKED] - thread->idle - thread->unseen;
}

/* Probes find waits that ticks took for something else, mostly for blocking. The whole stays the thread's wall time. */
static void add_working(struct process_summary *process, const struct thread_summary *thread)
{
    int64_t blocked = thread->state[THREAD_BLOCKED];
    int64_t moved = MIN(thread->gvl_wait - thread->state[THREAD_GVL_WAIT], blocked);
    for (size_t state = 0; state < ARRAY_SIZE(thread->state); state++)
        process->working[state] += thread->state[state];
    process->working[THREAD_GVL_WAIT] += moved;
    process->working[THREAD_BLOCKED] -= moved;
    process->working_idle += (int64_t)((double)thread->idle * fmin(share_of(blocked - moved, blocked), 1));
}

static bool is_idle(const struct thread_event *event, const struct thread_summary *thread, int64_t busiest,
                    int64_t period)
{
    double busy = (double)busy_time(thread);
    double life = (double)(thread->wall ? thread->wall : event->end - event->start);
    int64_t held_back = thread->gvl_wait + thread->state[THREAD_RUN_QUEUE] + thread->state[THREAD_THROTTLED];
    /* A brief thread was started for some work, and a stopped one cannot show whether it has any. */
    if (event->is_estimated || (double)thread->state[THREAD_STOPPED] * 2 > life)
        return false;
    double next_to_nothing = fmax(life * NEXT_TO_NOTHING, STRAY_SAMPLES * (double)period);
    return busy <= life * IDLE_SHARE_OF_LIFE && (double)held_back <= life * IDLE_WAIT_SHARE_OF_LIFE &&
           busy <= fmax((double)busiest * IDLE_SHARE_OF_BUSIEST, next_to_nothing);
}

static int find_idle_threads(struct summary *summary, const struct profile *profile)
{
    int64_t *busiest = calloc(summary->process_count + 1, sizeof(*busiest));
    if (!busiest)
        return -ENOMEM;
    vec_each(event, &profile->threads)
        busiest[event->process] = MAX(busiest[event->process], busy_time(&summary->threads[event->id]));

    vec_each(event, &profile->threads) {
        struct thread_summary *thread = &summary->threads[event->id];
        struct process_summary *process = &summary->processes[event->process];
        thread->is_idle = is_idle(event, thread, busiest[event->process], profile->period);
        if (!event->is_ruby)
            continue;
        ++*(thread->is_idle ? &process->idle_threads : &process->working_threads);
        if (!thread->is_idle)
            add_working(process, thread);
    }
    free(busiest);
    return 0;
}

static void mark_unknown(struct summary *summary, const struct profile *profile)
{
    vec_each(event, &profile->processes) {
        struct process_summary *process = &summary->processes[event->id];
        for (int metric = 0; metric < METRIC_COUNT; metric++) {
            if (!profile_measured(profile, event, metric))
                process->total[metric] = FIGURE_UNKNOWN;
        }
        if (!profile_measured(profile, event, METRIC_GVL_WAIT))
            process->gvl_held = FIGURE_UNKNOWN;
        if (!process->alloc_samples && profile_note(profile, event->id, NOTE_ALLOC)) /* which says why */
            process->total[METRIC_ALLOC] = process->total[METRIC_ALLOC_BYTES] = FIGURE_UNKNOWN;
        if (process->total[METRIC_ALLOC] == FIGURE_UNKNOWN ||
            (!process->total[METRIC_RETAINED] && profile_note(profile, event->id, NOTE_RETAINED)))
            process->total[METRIC_RETAINED] = process->total[METRIC_RETAINED_BYTES] = FIGURE_UNKNOWN;
        if (profile_note(profile, event->id, NOTE_FAULTS))
            process->total[METRIC_FAULTS] = FIGURE_UNKNOWN;
        process->is_unread = event->is_estimated && !event->gvl_method && !event->gc_method;
        struct gc_summary *gc = &process->gc;
        gc->is_known = profile_measured(profile, event, METRIC_GC);
        if (!gc->is_known) {
            gc->minor = gc->major = gc->compactions = FIGURE_UNKNOWN;
            gc->cpu = gc->mark = gc->sweep = gc->pause = gc->longest_pause = FIGURE_UNKNOWN;
        }
        vec_sort(&gc->reasons, named_figure_compare);
        vec_sort(&gc->major_by, named_figure_compare);
        vec_sort(&process->cpu.libraries, named_figure_compare);
    }
    vec_each(event, &profile->threads) {
        struct thread_summary *thread = &summary->threads[event->id];
        const struct process_summary *process = &summary->processes[event->process];
        const struct process_event *owner = &profile->processes.items[event->process];
        if (process->total[METRIC_CPU] == FIGURE_UNKNOWN || owner->is_estimated)
            thread->cpu = FIGURE_UNKNOWN;
        if (!event->is_ruby || event->is_estimated || process->total[METRIC_WALL] == FIGURE_UNKNOWN)
            thread->wall = FIGURE_UNKNOWN;
        if (!event->is_ruby || process->gvl_held == FIGURE_UNKNOWN ||
            (event->is_estimated && owner->gvl_method != METHOD_PROBES))
            thread->gvl_held = thread->gvl_wait = thread->gvl_blame = FIGURE_UNKNOWN;
    }
}

int summary_build(struct summary *summary, const struct profile *profile)
{
    *summary = (struct summary){
        .processes = calloc(profile->processes.count + 1, sizeof(*summary->processes)),
        .threads = calloc(profile->threads.count + 1, sizeof(*summary->threads)),
    };
    if (!summary->processes || !summary->threads)
        return -ENOMEM;
    summary->process_count = profile->processes.count;
    TRY(add_samples(summary, profile));
    TRY(add_spans(summary, profile));
    TRY(add_gc_cycles(summary, profile));
    add_levels(summary, profile);
    TRY(find_idle_threads(summary, profile));
    mark_unknown(summary, profile);
    return 0;
}

static int merge_named(struct figure_vec *sum, const struct figure_vec *part)
{
    vec_each(figure, part)
        TRY(add_named(sum, figure->name, figure->value));
    vec_sort(sum, named_figure_compare);
    return 0;
}

static int merge_gc(struct gc_summary *sum, const struct gc_summary *part)
{
    sum->is_known &= part->is_known;
    add_gc_figures(sum, part);
    heap_trend_merge(&sum->heap, &part->heap);
    TRY(merge_named(&sum->reasons, &part->reasons));
    return merge_named(&sum->major_by, &part->major_by);
}

void cpu_split_add(struct cpu_split *sum, const struct cpu_split *part)
{
    sum->ruby += part->ruby;
    sum->gc += part->gc;
    sum->compiler += part->compiler;
    sum->native += part->native;
    sum->kernel += part->kernel;
    sum->starting += part->starting;
    sum->exiting += part->exiting;
    sum->unknown += part->unknown;
    sum->jit += part->jit;
}

/* With `is_slight`, what the part lacks does not make the sum unknown. */
static int merge_process(struct process_summary *sum, const struct process_summary *part, bool is_slight)
{
    int64_t least = is_slight ? 0 : FIGURE_UNKNOWN;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        sum->total[metric] = figure_add(sum->total[metric], MAX(part->total[metric], least));
    for (size_t state = 0; state < ARRAY_SIZE(sum->working); state++)
        sum->working[state] += part->working[state];
    sum->gvl_held = figure_add(sum->gvl_held, MAX(part->gvl_held, least));
    sum->samples += part->samples;
    sum->alloc_samples += part->alloc_samples;
    sum->working_idle += part->working_idle;
    sum->stopped = MAX(sum->stopped, part->stopped);
    sum->working_threads += part->working_threads;
    sum->idle_threads += part->idle_threads;
    cpu_split_add(&sum->cpu, &part->cpu);
    sizes_merge(&sum->sizes, &part->sizes);
    TRY(merge_named(&sum->cpu.libraries, &part->cpu.libraries));
    return is_slight ? 0 : merge_gc(&sum->gc, &part->gc);
}

int summary_merge(struct process_summary *sum, const struct summary *summary, const bool *processes)
{
    const struct process_summary *last = NULL;
    size_t count = 0;
    *sum = (struct process_summary){.gc.is_known = true};
    sizes_begin(&sum->sizes);
    bool has_read = false;
    for (size_t i = 0; i < summary->process_count; i++)
        has_read |= processes[i] && !summary->processes[i].is_unread;
    for (size_t i = 0; i < summary->process_count; i++) {
        if (processes[i]) {
            last = &summary->processes[i];
            count++;
            TRY(merge_process(sum, last, has_read && last->is_unread));
        }
    }
    for (size_t i = 0; count == 1 && i < last->locks.count; i++)
        TRY(vec_push(&sum->locks, last->locks.items[i]));
    return 0;
}

void process_summary_release(struct process_summary *process)
{
    vec_release(&process->locks);
    vec_release(&process->gc.reasons);
    vec_release(&process->gc.major_by);
    vec_release(&process->cpu.libraries);
}

void summary_release(struct summary *summary)
{
    for (size_t i = 0; i < summary->process_count; i++)
        process_summary_release(&summary->processes[i]);
    free(summary->processes);
    free(summary->threads);
    *summary = (struct summary){0};
}
