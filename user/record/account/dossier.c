#include "record/account/dossier.h"

#include <string.h>

#include "inspect/proc/process.h"
#include "record/account/time/cpu_time.h"
#include "record/account/time/wall_time.h"
#include "record/account/waits/mutex.h"

#define TEARDOWN_TIME (200 * NS_PER_MS) /* for which a process that has ended waits for its RECORD_TORN_DOWN */
#define LARGEST_AMOUNT (1ULL << 40)
#define LARGE_BUFFER_CLASS "[large buffer]"
#define LONGEST_SAMPLE (60 * NS_PER_S)

void dossier_free(struct dossier *dossier)
{
    process_release(&dossier->process);
    map_release(&dossier->tick.told);
    vec_release(&dossier->sightings);
    requests_release(&dossier->requests);
    fibers_release(&dossier->fibers);
    allocations_forget(&dossier->allocations);
    free(dossier);
}

int dossier_start(struct books *books, struct dossier *dossier, const struct process_message *message)
{
    struct account_process *process = &dossier->process;
    int64_t start = process->event.start, found = MAX(message->found, start);
    process->is_newborn = true;
    process->tasks.watched_since = 0;
    process->event.cpu = message->starting_cpu;
    struct task *task = process_task(process, process->event.pid, message->totals.began, start);
    struct account_thread *thread = task ? process_thread_on(books, process, task, start) : NULL;
    if (!thread)
        return -ENOMEM;
    TRY(thread_make_ruby(&process->threads, thread, &(struct gvl_record){.ractor = process->traits.main_ractor}));

    /* The program before the exec may have used some of that CPU time. */
    found = MAX(found, start + message->starting_cpu);
    task_count_from(task, &message->totals, found);
    process->tasks.start = found;
    struct known_stack stack = books_placeholder(books, "[starting]");
    if (books->recording.has_wall && found > start)
        store_add_span(books->writer,
                       &(struct span_event){thread_use(thread), stack.id, stack.flags, THREAD_RUNNING_FREE,
                                            thread->lock->number, 0, start, .duration = found - start});
    return process_store_amount(books, process, SAMPLE_CPU, "[starting]", start, message->starting_cpu);
}

static int take_sample(struct books *books, struct dossier *dossier, struct task *task, struct account_thread *thread,
                       const struct stack_record *record)
{
    struct account_process *process = &dossier->process;
    struct observation sample = {thread,
                                 task,
                                 thread->is_mn ? &thread->life : &task->life,
                                 .count = 1,
                                 .time = (int64_t)record->header.time,
                                 .is_probed = dossier->gvl.is_probed};
    TRY(books_stack(books, process->event.pid, &process->traits, record, &sample.stack));
    sample.weight = MAX((int64_t)((double)MIN(record->value, (uint64_t)LONGEST_SAMPLE) / books->steal), 1);
    sample.state = books_running_state(&process->traits, record);
    if (sample.state == THREAD_GC && !books->recording.has_gc)
        sample.state = THREAD_RUNNING;

    if (books->recording.has_gvl && process->traits.has_gvl && (record->flags & SEEN_OWNS_GVL) && thread->lock) {
        sample.holds_gvl = true;
        sample.waiters = MIN(record->waiters, LOCK_MAX_THREADS);
        thread->gvl.hold_stack = sample.stack;
        thread->lock->last_seen_holder = thread;
    }
    sample.request = thread->request;
    sample.mutex_waiters = record->mutex_waiters;
    sample.life->sampled += sample.weight;
    if (task->end || sample.life->is_over) { /* in the rest of its exit */
        sample.life = NULL;
        sample.is_gvl_only = true;
        sample.holds_gvl = false;
    }
    process->samples++;
    return vec_push(&process->observations, sample);
}

static int take_memory(struct books *books, struct dossier *dossier, struct account_thread *thread,
                       const struct stack_record *record)
{
    struct known_stack stack;
    TRY(record->source == SOURCE_FAULT
            ? books_stack(books, dossier->process.event.pid, &dossier->process.traits, record, &stack)
            : books_ruby_stack(books, record, &stack));
    struct sample_event sample = {SAMPLE_ALLOC,
                                  thread_use(thread),
                                  stack.id,
                                  stack.flags,
                                  (int64_t)record->header.time,
                                  (int64_t)MIN(record->value, LARGEST_AMOUNT),
                                  .request = thread->request};
    if (record->source == SOURCE_ALLOC)
        return allocations_take(&dossier->allocations, &sample, record);
    sample.kind = record->source == SOURCE_FAULT ? SAMPLE_FAULTS : SAMPLE_ALLOC_BYTES;
    if (record->source == SOURCE_LARGE_BUFFER) {
        sample.flags |= STACK_EXACT;
        TRY(allocations_class(books->writer, LARGE_BUFFER_CLASS, strlen(LARGE_BUFFER_CLASS), &sample.labels));
    }
    store_add_sample(books->writer, &sample);
    return 0;
}

static int take_stack(struct books *books, struct dossier *dossier, const struct stack_record *record)
{
    struct account_process *process = &dossier->process;
    int64_t time = (int64_t)record->header.time;
    bool is_parked = record->source == SOURCE_TICK && !record->tid && record->thread;
    bool knows_task = record->source == SOURCE_TICK || record->source == SOURCE_TIMER;
    struct task *task =
        is_parked ? NULL : process_task(process, record->tid, knows_task ? record->task_began : 0, time);
    if (task && process->event.end)
        task_end(task, &process->threads, process->event.end);
    bool is_of_gc = record->source == SOURCE_GC_BEGIN || record->source == SOURCE_GC_END;
    if (task && task->end && record->source != SOURCE_TIMER && !is_of_gc) /* an end that was missed is only a guess */
        return 0;
    struct account_thread *thread = task || is_parked ? process_thread_of(books, process, task, record) : NULL;
    if (!thread)
        return -ENOMEM;
    TRY(requests_take_stack(books, &dossier->requests, record, &thread->request));
    TRY(gc_take_stack(books, process, &dossier->gc, thread, record));

    if (record->source == SOURCE_TIMER)
        return take_sample(books, dossier, task, thread, record);
    if (record->source == SOURCE_TICK)
        return ticks_take_stack(books, process, task, thread, record);
    if (record->source == SOURCE_ALLOC || record->source == SOURCE_LARGE_BUFFER || record->source == SOURCE_FAULT)
        return take_memory(books, dossier, thread, record);
    if (record->source != SOURCE_GVL_WAIT)
        return 0;

    struct known_stack stack;
    TRY(books_ruby_stack(books, record, &stack));
    gvl_take_wait_stack(books, thread, stack, time);
    return 0;
}

static int end_tick(struct books *books, struct dossier *dossier, const struct tick_end_record *record)
{
    struct gvl_state *gvl = &dossier->gvl;
    books->tick_period = MIN(MAX((int64_t)record->period, NS_PER_US), LONGEST_SAMPLE);
    TRY(ticks_end(books, &dossier->process, &dossier->tick, record, gvl->is_probed, &dossier->sightings));
    vec_each(seen, &dossier->sightings)
        gvl_see(books, &dossier->process, gvl, seen->thread, seen->role, seen->has_moved, (int64_t)record->header.time);
    *(gvl->is_probed ? &gvl->probed_ticks : &gvl->sampled_ticks) += 1;
    return 0;
}

static int take_found_task(struct account_process *process, const struct task_record *record)
{
    struct task *task = process_task(process, record->tid, record->totals.began, (int64_t)record->header.time);
    if (task && !task->has_totals)
        task_read(task, &record->totals);
    return task ? 0 : -ENOMEM;
}

static int take_exit(struct books *books, struct account_process *process, const struct task_record *record)
{
    int64_t time = (int64_t)record->header.time;
    if (record->tid) {
        struct task *task = process_task(process, record->tid, record->totals.began, time);
        if (!task)
            return -ENOMEM;
        if (!task->end)
            task_read(task, &record->totals);
        task_end(task, &process->threads, time);
    }
    if (record->header.kind != RECORD_EXIT)
        return 0;
    process->event.was_oom_killed = record->was_oom_killed;
    process_end(process, time);
    return ticks_close(books, process, process->event.end);
}

static void end_missing_tasks(struct account_process *process, int64_t time)
{
    vec_each(task, &process->tasks) {
        if (!(*task)->end && process_lacks_task(process->event.pid, (*task)->tid))
            task_end(*task, &process->threads, time);
    }
}

static void take_probes(struct books *books, struct dossier *dossier, const struct probes_record *record)
{
    bool is_on = record->header.kind == MESSAGE_PROBES_ON;
    if (record->set == PROBE_SET_GVL)
        gvl_set_probed(books, &dossier->process, &dossier->gvl, is_on, (int64_t)record->header.time);
    else if (record->set == PROBE_SET_GC)
        dossier->gc.is_probed = is_on;
    else if (is_on)
        jobs_begin_probing(&dossier->requests.jobs, (int64_t)record->header.time);
}

int dossier_take(struct books *books, struct dossier *dossier, const struct record_header *header)
{
    struct account_process *process = &dossier->process;
    const void *record = header;
    int64_t time = (int64_t)header->time;

    if (header->kind == RECORD_TORN_DOWN && process->event.end) {
        int64_t cpu = (int64_t)MIN(((const struct task_record *)record)->totals.cpu, (uint64_t)LONGEST_SAMPLE);
        process->event.cpu += cpu;
        return process_store_amount(books, process, SAMPLE_CPU, "[exiting]", process->event.end, cpu);
    }
    if (process->event.end &&
        (header->kind != RECORD_STACK || ((const struct stack_record *)record)->source != SOURCE_TIMER))
        return 0;

    switch (header->kind) {
    case RECORD_STACK:
        if (((const struct stack_record *)record)->source == SOURCE_FIBER)
            return fibers_take_stack(books, process, &dossier->fibers, record);
        return take_stack(books, dossier, record);
    case RECORD_FIBERS:
        return fibers_take_census(books, process, &dossier->fibers, record);
    case RECORD_SOCKET:
        return requests_take(books, process, &dossier->requests, record);
    case RECORD_OBJECT:
        return allocations_describe(&dossier->allocations, books->writer, record);
    case RECORD_SURVIVORS:
        return survivors_take(&dossier->allocations.survivors, record);
    case RECORD_WAIT:
        return ticks_take_wait(books, process, record);
    case RECORD_TICK_BEGIN:
        ticks_begin(&dossier->tick, time);
        gc_read(books, process, &dossier->gc, &((const struct counters_record *)record)->gc, time);
        return 0;
    case RECORD_LOCK:
        return ticks_take_lock(books, process, &dossier->tick, record);
    case RECORD_TASK:
        return ticks_take_task(process, record);
    case MESSAGE_TASK_FOUND:
        return take_found_task(process, record);
    case RECORD_TICK_END:
        return end_tick(books, dossier, record);
    case MESSAGE_AT_REST:
        return ticks_rest(process, time);
    case RECORD_GVL:
        return gvl_take_step(books, process, &dossier->gvl, record);
    case RECORD_PROBES_SPENT:
    case MESSAGE_PROBES_ON:
        take_probes(books, dossier, record);
        return 0;
    case RECORD_THREAD_EXIT:
    case RECORD_EXIT:
        return take_exit(books, process, record);
    case MESSAGE_EXITS_LOST:
        end_missing_tasks(process, time);
        return 0;
    default:
        return 0;
    }
}

/* The first brief process of its kind shares out its own totals, since it may well be the only one. */
int dossier_gather(struct books *books, struct dossier *dossier, struct pool *siblings, int64_t time, bool is_final)
{
    struct account_process *process = &dossier->process;
    int64_t end = process->event.end;
    bool is_brief = process->is_newborn && !dossier->has_been_settled &&
                    (end ?: time) - process->tasks.start < wall_time_brief(books);
    dossier->is_due = is_final || (end ? time - end >= TEARDOWN_TIME : !is_brief);
    if (!dossier->is_due)
        return 0;
    if (is_final && !end)
        TRY(ticks_close(books, process, time));

    dossier->joined = is_brief && end && siblings->members++ ? siblings : NULL;
    process->event.is_estimated = dossier->joined || (is_brief && end && !process->samples);
    struct pool *pool = dossier->joined ?: &dossier->own;
    TRY(cpu_time_gather(books, process, &pool->cpu, is_final || end));
    wall_time_gather(books, process, pool, dossier->joined, is_final || end);
    return 0;
}

void dossier_settle_pool(const struct books *books, struct pool *pool, bool is_last)
{
    share_settle(&pool->cpu, books->recording.period, is_last);
    share_settle(&pool->blocked, books->tick_period, is_last);
}

/* A process with few samples is likely one of many, over which the samples' own weights add up best. */
void dossier_settle(const struct books *books, struct dossier *dossier, bool is_last)
{
    const struct account_process *process = &dossier->process;
    bool stands_alone =
        process->samples >= MANY_SAMPLES || process->event.end - process->tasks.start < wall_time_brief(books);
    dossier->is_last = is_last || (process->event.end && stands_alone);
    if (dossier->is_due)
        dossier_settle_pool(books, &dossier->own, dossier->is_last);
    dossier_settle_pool(books, &dossier->children, is_last);
}

static int store_time(struct books *books, struct dossier *dossier, int64_t time, bool is_final)
{
    struct account_process *process = &dossier->process;
    struct share *cpu = &(dossier->joined ?: &dossier->own)->cpu;
    cpu_time_give(books, process, cpu, is_final);
    TRY(wall_time_give(books, process, is_final));
    TRY(gvl_give(books, process, &dossier->gvl, time, is_final));
    TRY(mutex_store_blame(books, process, time, is_final));
    wall_time_store(books, process, is_final);
    TRY(fibers_store(books, process, &dossier->fibers, time));
    dossier->has_been_settled = true;

    bool is_unsampled = dossier->is_last && !dossier->joined && !process->samples &&
                        (process->is_newborn || cpu->balance >= books->recording.period);
    return is_unsampled ? process_store_amount(books, process, SAMPLE_CPU, "[unknown]", time, cpu->balance) : 0;
}

int dossier_store(struct books *books, struct dossier *dossier, int64_t time, bool is_final)
{
    struct account_process *process = &dossier->process;
    struct process_event *event = &process->event, before = *event;
    struct gc_state *gc = &dossier->gc;
    is_final |= dossier->is_due && event->end;
    time = event->end ?: time;
    if (dossier->is_due)
        TRY(store_time(books, dossier, time, is_final));
    TRY(requests_store(books, process, &dossier->requests, time, is_final));
    TRY(gc_flush(books, process, gc, time, is_final));
    if (books->recording.has_alloc) {
        struct allocation_count count = {gc->allocated_before, gc->allocated, process->threads.locks.count, is_final};
        TRY(process_store_amount(books, process, SAMPLE_ALLOC, "[unknown]", time,
                                 allocations_flush(&dossier->allocations, books->writer, count)));
    }

    if (books->recording.has_retained && is_final)
        TRY(survivors_store(books, process, &dossier->allocations.survivors, time));
    event->allocated_objects = process->traits.has_allocated
                                   ? (int64_t)(MAX(gc->allocated, gc->allocated_before) - gc->allocated_before)
                                   : FIGURE_UNKNOWN;
    event->gvl_method = gvl_method(books, process, &dossier->gvl);
    event->gc_method = gc_method(books, process, gc);
    process->is_stale |= event->allocated_objects != before.allocated_objects ||
                         event->gvl_method != before.gvl_method || event->gc_method != before.gc_method;
    process_store(books, process, time, is_final);
    return 0;
}

void dossier_carry_over(struct books *books, struct dossier *dossier, const struct store_writer *from)
{
    process_carry_over(books, &dossier->process, from);
    fibers_carry_over(books, &dossier->fibers, from);
    survivors_carry_over(books, &dossier->allocations.survivors, from);
    levels_carry_over(books, &dossier->levels);
    gc_carry_over(&dossier->gc, books->recording.start);
    dossier->gvl = (struct gvl_state){.is_probed = dossier->gvl.is_probed};
}
