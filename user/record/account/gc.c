#include "record/account/gc.h"

#include "abi/ruby.h"
#include "inspect/ruby/gc_info.h"

/* After so many cycles in which its clock has not moved, a Ruby is taken to have GC.measure_total_time off. */
#define CYCLES_WITHOUT_TIME 3

/* How many samples of earlier cycles help to tell the collector's part of the process's CPU time. */
#define SAMPLES_REMEMBERED 32

static bool is_running(const struct gc_reading *reading)
{
    return reading->flags & RUBY_GC_RUNNING;
}

static bool is_marking(const struct gc_reading *reading)
{
    return (reading->flags & RUBY_GC_MODE_MASK) == RUBY_GC_MARKING;
}

/* Ruby times the collector by the CPU clock of the whole process, which runs for threads without the GVL too. */
static void take_out_other_threads(struct gc_state *gc)
{
    gc->samples_within += gc->mark_samples + gc->sweep_samples;
    double share = (gc->samples_within + 1) / (gc->samples_within + gc->samples_beside + 1);
    gc->counted_mark = (int64_t)((double)gc->counted_mark * share);
    gc->counted_sweep = (int64_t)((double)gc->counted_sweep * share);

    double kept = SAMPLES_REMEMBERED / MAX(gc->samples_within + gc->samples_beside, SAMPLES_REMEMBERED);
    gc->samples_within *= kept;
    gc->samples_beside *= kept;
}

static void set_times(const struct books *books, struct account_process *process, struct gc_state *gc)
{
    struct gc_event *cycle = &gc->cycle;
    int64_t counted = gc->counted_mark + gc->counted_sweep;

    gc->cycles_without_time = counted ? 0 : gc->cycles_without_time + cycle->minor + cycle->major;
    gc->all_mark_samples += gc->mark_samples;
    gc->all_samples += gc->mark_samples + gc->sweep_samples;
    if (!process->traits.has_gc_time || gc->cycles_without_time >= CYCLES_WITHOUT_TIME) {
        cycle->mark = gc->mark_samples * books->recording.period;
        cycle->cpu = cycle->mark + gc->sweep_samples * books->recording.period;
    } else if (process->traits.has_gc_phase_times) {
        cycle->mark = gc->counted_mark;
        cycle->cpu = counted;
    } else { /* keep the running totals in the samples' proportion */
        double share = ((double)gc->all_mark_samples + 0.5) / ((double)gc->all_samples + 1);
        cycle->cpu = counted;
        cycle->mark = MIN(MAX((int64_t)(share * (double)(gc->all_cpu + counted)) - gc->all_mark, 0), counted);
    }
    cycle->sweep = cycle->cpu - cycle->mark;
    gc->all_mark += cycle->mark;
    gc->all_cpu += cycle->cpu;
}

/* A pause lasts at least as long as its CPU time, and as long as it was seen to. */
static void set_pauses(struct gc_state *gc)
{
    struct gc_event *cycle = &gc->cycle;
    uint32_t count = MAX(cycle->minor + cycle->major, 1);
    int64_t unbroken = gc->is_one_pause ? cycle->cpu : cycle->major ? 0 : cycle->mark;

    cycle->longest_pause = MAX(cycle->longest_pause, unbroken / count);
    cycle->pause = MAX(cycle->cpu + gc->off_cpu, cycle->longest_pause);
    if (!cycle->is_exact)
        cycle->start = MAX(MIN(cycle->start, cycle->end - cycle->pause), gc->earliest_start);
    cycle->end = MAX(cycle->end, cycle->start + cycle->pause);
}

/* Most short cycles are seen by no sample. Their time goes to the next that is, which makes a fair estimate. */
static void charge_trigger(struct books *books, struct gc_state *gc)
{
    const struct gc_event *cycle = &gc->cycle;
    gc->owed.weight += cycle->cpu;
    if (!cycle->thread)
        return;
    gc->owed = (struct sample_event){
        SAMPLE_GC, cycle->thread, cycle->stack, 0, cycle->start, gc->owed.weight, .request = cycle->request};
    if (gc->owed.weight)
        store_add_sample(books->writer, &gc->owed);
    gc->owed.weight = 0;
}

/* What comes after this belongs to the same cycle, until the count rises. */
static void store_cycle(struct books *books, struct account_process *process, struct gc_state *gc)
{
    struct gc_event *cycle = &gc->cycle;
    if (!gc->is_open)
        return;

    take_out_other_threads(gc);
    set_times(books, process, gc);
    set_pauses(gc);
    cycle->process = process->event.id;
    store_add_gc(books->writer, cycle);
    charge_trigger(books, gc);
    *(cycle->is_exact ? &gc->exact_cycles : &gc->sampled_cycles) += cycle->minor + cycle->major;

    *cycle = (struct gc_event){.thread = cycle->thread, .stack = cycle->stack};
    gc->is_open = false;
    gc->counted_mark = gc->counted_sweep = gc->off_cpu = 0;
    gc->mark_samples = gc->sweep_samples = 0;
}

/* Notes that the collector has worked at some moment since the last reading. */
static void touch(struct gc_state *gc, int64_t time)
{
    if (!gc->is_open) {
        gc->cycle.start = time;
        gc->earliest_start = gc->last_time;
    }
    gc->is_open = true;
    gc->cycle.end = time;
}

static void add_counters(struct gc_state *gc, const struct gc_reading *reading, int64_t time)
{
    if (reading->mark_time <= gc->last.mark_time && reading->sweep_time <= gc->last.sweep_time &&
        reading->compactions <= gc->last.compactions)
        return;
    touch(gc, time);
    gc->counted_mark += (int64_t)(MAX(reading->mark_time, gc->last.mark_time) - gc->last.mark_time);
    gc->counted_sweep += (int64_t)(MAX(reading->sweep_time, gc->last.sweep_time) - gc->last.sweep_time);
    gc->cycle.compactions += MAX(reading->compactions, gc->last.compactions) - gc->last.compactions;
    gc->last.mark_time = MAX(reading->mark_time, gc->last.mark_time);
    gc->last.sweep_time = MAX(reading->sweep_time, gc->last.sweep_time);
    gc->last.compactions = MAX(reading->compactions, gc->last.compactions);
}

static void begin_cycle(struct books *books, struct account_process *process, struct gc_state *gc,
                        const struct gc_reading *reading, int64_t time)
{
    uint64_t count = reading->count - gc->last.count,
             major = MIN(reading->major - MIN(gc->last.major, reading->major), count);

    /* Ruby adds time as a pause ends, so what has come before the first one's end is the last cycle's. */
    if (count == 1 && is_running(reading) && (is_marking(reading) || !(reading->flags & RUBY_GC_MODE_MASK)))
        add_counters(gc, reading, gc->last_time);
    store_cycle(books, process, gc);

    gc->cycle = gc->trigger;
    touch(gc, time);
    gc->cycle.start = gc->trigger.is_exact ? gc->trigger.start : time;
    gc->trigger = (struct gc_event){0};
    gc->cycle.major = major;
    gc->cycle.minor = count - major;
    /* Where GC.config forbids major cycles, minor ones carry the reasons for which they would have been. */
    gc->last.info = major ? reading->info : reading->info & ~(uint32_t)RUBY_GC_MAJOR_REASONS;
    gc->cycle.reason = ruby_gc_reason(gc->last.info);
    gc->cycle.major_by = ruby_gc_major_by(gc->last.info);
    gc->is_one_pause = ruby_gc_is_one_pause(gc->last.info);
    gc->pause_start = gc->cycle.is_exact ? gc->cycle.start : 0;
}

/* Counters that leap are those of a damaged VM. */
static bool is_plausible(const struct gc_state *gc, const struct gc_reading *reading, int64_t time, int64_t born)
{
    uint64_t age = (uint64_t)MAX(time - born, 0) + 60 * NS_PER_S;
    return reading->count - gc->last.count < age / NS_PER_US &&
           (int64_t)(reading->mark_time - gc->last.mark_time) / 1024 < (int64_t)age &&
           (int64_t)(reading->sweep_time - gc->last.sweep_time) / 1024 < (int64_t)age &&
           (reading->mark_time | reading->sweep_time | reading->allocated) >> 62 == 0;
}

static int64_t live_of(const struct gc_reading *reading)
{
    bool is_known = reading->is_valid && reading->allocated > reading->freed && reading->allocated >> 62 == 0;
    return is_known ? (int64_t)(reading->allocated - reading->freed) : FIGURE_UNKNOWN;
}

void gc_init(struct gc_state *gc, const struct gc_reading *reading, int64_t time)
{
    *gc = (struct gc_state){*reading, time, .allocated_before = reading->allocated, .allocated = reading->allocated,
                            live_of(reading)};
}

void gc_read(struct books *books, struct account_process *process, struct gc_state *gc,
             const struct gc_reading *reading, int64_t time)
{
    /* Such a reading's `info` may still be the last cycle's, or have been read a moment before its count. */
    if (reading->is_unsorted)
        return;
    if (reading->is_valid && !gc->last.is_valid) { /* there was no reading to count from */
        gc->last = *reading;
        gc->allocated_before = reading->allocated;
    }
    if (!reading->is_valid || reading->count < gc->last.count || !is_plausible(gc, reading, time, process->born))
        return;
    gc->live = reading->allocated ? live_of(reading) : gc->live;
    gc->allocated = MAX(gc->allocated, reading->allocated);
    if (!books->recording.has_gc)
        return;

    if (reading->count > gc->last.count)
        begin_cycle(books, process, gc, reading, time);
    bool has_paused = reading->mark_time != gc->last.mark_time && reading->sweep_time != gc->last.sweep_time;
    add_counters(gc, reading, time);

    /* Lazy and incremental steps are short and many, so only an unbroken phase is taken for one pause. */
    bool is_unbroken = gc->is_one_pause || (is_marking(reading) && !(gc->last.info & RUBY_GC_MAJOR_REASONS));
    if (is_running(reading)) {
        touch(gc, time);
        gc->pause_start = gc->pause_start && is_unbroken && !has_paused ? gc->pause_start : time;
        gc->cycle.longest_pause = MAX(gc->cycle.longest_pause, time - gc->pause_start);
    } else {
        gc->pause_start = 0;
    }
    gc->last.count = reading->count;
    gc->last.major = MAX(gc->last.major, reading->major);
    gc->last.flags = reading->flags;
    gc->last_time = MAX(gc->last_time, time);
}

static int set_trigger(struct books *books, struct gc_event *event, struct account_thread *thread,
                       const struct stack_record *record)
{
    struct known_stack stack;
    TRY(books_ruby_stack(books, record, &stack));
    event->thread = thread_use(thread);
    event->stack = stack.id;
    event->request = thread->request;
    return 0;
}

/* A uprobe fires before the count rises, and perhaps for nothing; a USDT probe fires just after. */
static int take_begin(struct books *books, struct gc_state *gc, struct account_thread *thread,
                      const struct stack_record *record)
{
    struct gc_event *event = is_running(&record->gc) && gc->is_open ? &gc->cycle : &gc->trigger;
    event->is_exact = true;
    event->start = gc->probed_start = (int64_t)record->header.time;
    return set_trigger(books, event, thread, record);
}

static void take_end(struct gc_state *gc, const struct stack_record *record)
{
    int64_t pause = (int64_t)record->header.time - gc->probed_start;
    if (gc->is_open && gc->cycle.is_exact && gc->cycle.start == gc->probed_start) {
        gc->cycle.longest_pause = MAX(gc->cycle.longest_pause, pause);
        gc->cycle.end = (int64_t)record->header.time;
        if (!is_running(&record->gc) && gc->counted_mark)
            gc->off_cpu = MAX(pause - gc->counted_mark - gc->counted_sweep, 0);
    }
    gc->trigger = (struct gc_event){0};
    gc->probed_start = 0;
}

int gc_take_stack(struct books *books, struct account_process *process, struct gc_state *gc,
                  struct account_thread *thread, const struct stack_record *record)
{
    struct gc_reading reading = record->gc;
    reading.is_unsorted &= record->source != SOURCE_GC_BEGIN; /* a probe comes after `info` is set */
    gc_read(books, process, gc, &reading, (int64_t)record->header.time);
    if (!books->recording.has_gc || !record->gc.is_valid)
        return 0;
    if (record->source == SOURCE_GC_BEGIN)
        return take_begin(books, gc, thread, record);

    bool is_in_cycle = record->source == SOURCE_GC_END
                           ? gc->is_open && !gc->trigger.is_exact
                           : gc->is_open && books_running_state(&process->traits, record) == THREAD_GC;
    if (record->source == SOURCE_GC_END)
        take_end(gc, record);
    if (record->source == SOURCE_TIMER && is_in_cycle)
        *(is_marking(&record->gc) ? &gc->mark_samples : &gc->sweep_samples) += 1;
    else if (record->source == SOURCE_TIMER && is_running(&record->gc) && !(record->flags & SEEN_UNREADABLE))
        gc->samples_beside++;
    return is_in_cycle && !gc->cycle.thread ? set_trigger(books, &gc->cycle, thread, record) : 0;
}

int gc_flush(struct books *books, struct account_process *process, struct gc_state *gc, int64_t time, bool is_final)
{
    bool is_under_way = (gc->last.flags & RUBY_GC_MODE_MASK) && time - gc->cycle.start < NS_PER_S;
    if (is_final || !(is_running(&gc->last) || is_under_way))
        store_cycle(books, process, gc);
    struct sample_event owed = gc->owed;
    if (!is_final || !owed.weight)
        return 0;
    gc->owed.weight = 0;
    if (!owed.thread)
        return process_store_amount(books, process, SAMPLE_GC, "[unknown]", time, owed.weight);
    store_add_sample(books->writer, &owed);
    return 0;
}

/* Stacks and threads belong to one writer. */
void gc_carry_over(struct gc_state *gc, int64_t time)
{
    gc->cycle = gc->trigger = (struct gc_event){0};
    gc->owed = (struct sample_event){0};
    gc->allocated_before = MAX(gc->allocated_before, gc->allocated);
    gc->exact_cycles = gc->sampled_cycles = 0;
    gc->last_time = time;
}

enum figure_method gc_method(const struct books *books, const struct account_process *process,
                             const struct gc_state *gc)
{
    if (!books->recording.has_gc || !process->traits.has_gc)
        return METHOD_NONE;
    if (!gc->exact_cycles)
        return gc->is_probed && !gc->sampled_cycles ? METHOD_PROBES : METHOD_SAMPLED;
    return gc->sampled_cycles ? METHOD_MIXED : METHOD_PROBES;
}
