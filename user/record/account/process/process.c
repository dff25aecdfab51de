#include "record/account/process/process.h"

#include <stdio.h>
#include <string.h>

void process_init(struct books *books, struct account_process *process, uint32_t id, pid_t pid, int64_t time)
{
    process->event = (struct process_event){.id = id, .pid = pid, .start = MAX(time, books->recording.start)};
    process->born = process->tasks.start = process->tasks.watched_since = process->event.start;
    process->threads.process = id;
    process->threads.main_ractor = process->traits.main_ractor;
    process->is_stale = true;
}

void process_release(struct account_process *process)
{
    task_release_all(&process->tasks);
    thread_release_all(&process->threads);
    vec_release(&process->observations);
    vec_release(&process->notes);
    description_release(&process->description);
}

struct task *process_task(struct account_process *process, uint32_t tid, uint64_t began, int64_t time)
{
    return task_get(&process->tasks, &process->threads, (int32_t)tid, began, time);
}

static void tie(const struct books *books, struct account_process *process, struct task *task,
                struct account_thread *thread)
{
    if (thread->task)
        thread->task->thread = NULL;
    thread->task = task;
    task->thread = thread;
    thread->event.tid = task->tid;
    thread->event.is_main = task->tid == process->event.pid && !process->first_task_carries;
    thread->is_mn = false;
    thread->is_stale = true;
    if (task->was_vacant)
        thread->doubt += books->tick_period / 2;
    else if (task->life.birth)
        thread->event.start = MIN(thread->event.start, MAX(task->life.birth, process->event.start));
}

static void untie(struct account_thread *thread)
{
    if (thread->task)
        thread->task->thread = NULL;
    thread->task = NULL;
}

/* The task goes on without its thread, which ended at some time since it was last seen. */
static void vacate(const struct books *books, struct account_process *process, struct task *task, int64_t time)
{
    struct account_thread *thread = task->thread;
    task->was_vacant |= thread->event.is_ruby;
    thread->doubt += books->tick_period / 2;
    thread_end(&process->threads, thread, time - MIN(time - process->observed, books->tick_period) / 2);
    untie(thread);
}

struct account_thread *process_thread_on(struct books *books, struct account_process *process, struct task *task,
                                         int64_t time)
{
    if (task->thread && task->thread->event.end && !task->end) /* another thread has been found at its address */
        vacate(books, process, task, time);
    if (task->thread)
        return task->thread;
    struct account_thread *thread = thread_new(books, &process->threads, time);
    if (!thread)
        return NULL;
    tie(books, process, task, thread);
    if (thread->event.is_main)
        thread_set_name(thread, "main", strlen("main"));
    if (task->end)
        thread_end(&process->threads, thread, task->end);
    return thread;
}

struct account_thread *process_main_thread(struct books *books, struct account_process *process, int64_t time)
{
    struct task *task = process_task(process, process->event.pid, 0, time);
    if (task && process->event.end)
        task_end(task, &process->threads, process->event.end);
    return task ? process_thread_on(books, process, task, time) : NULL;
}

int process_store_amount(struct books *books, struct account_process *process, enum sample_kind kind, const char *frame,
                         int64_t time, int64_t amount)
{
    if (amount <= 0 || (kind == SAMPLE_CPU && !books->recording.has_cpu))
        return 0;
    struct account_thread *thread = process_main_thread(books, process, time);
    if (!thread)
        return -ENOMEM;
    struct known_stack stack = books_placeholder(books, frame);
    store_add_sample(books->writer,
                     &(struct sample_event){kind, thread_use(thread), stack.id, stack.flags, time, .weight = amount});
    return 0;
}

static void take_name(struct account_thread *thread, const struct stack_record *record)
{
    bool is_named = record->flags & SEEN_NAMED;
    if (!is_named && (thread->has_ruby_name || !thread->event.tid)) /* a carrier's name is not the thread's */
        return;
    thread->has_ruby_name = is_named;
    if (!is_named && thread->event.is_main)
        thread_set_name(thread, "main", strlen("main"));
    else
        thread_set_name(thread, record->name, MIN(record->name_length, sizeof(record->name)));
}

/* Ruby gives a carrier the name of each M:N thread that starts on it, which would pass for that thread. */
static void name_carrier(struct account_thread *stand_in)
{
    if (!stand_in || stand_in->event.is_ruby || stand_in->has_ruby_name)
        return;
    thread_set_name(stand_in, "M:N carrier", strlen("M:N carrier"));
    stand_in->has_ruby_name = true;
}

static void make_mn(struct account_thread *thread)
{
    untie(thread);
    thread->is_stale |= !thread->is_mn;
    thread->is_mn = true;
    thread->event.tid = 0;
}

/* A child that an M:N thread forks begins on a carrier. That shows when its main thread and its first task part. */
static void notice_first_carrier(struct account_process *process, const struct account_thread *thread,
                                 const struct task *task)
{
    const struct task *first = map_get(&process->tasks.by_tid, process->event.pid);
    if (!first || !first->thread || !first->thread->address || (first->thread == thread) == (task == first))
        return;
    process->first_task_carries = true;
    make_mn(first->thread);
}

static struct account_thread *ruby_thread_of(struct books *books, struct account_process *process, struct task *task,
                                             const struct stack_record *record)
{
    int64_t time = (int64_t)record->header.time;
    struct gvl_record who = {record->header, record->thread, record->thread_object, record->ractor, 0};
    struct account_thread *thread = thread_find(&process->threads, &who);
    if (record->flags & SEEN_MN)
        notice_first_carrier(process, thread, task);

    if (!task || ((record->flags & SEEN_MN) && (task->tid != process->event.pid || process->first_task_carries))) {
        thread = thread_find_or_add(books, &process->threads, &who);
        if (thread)
            make_mn(thread);
        if (task)
            name_carrier(process_thread_on(books, process, task, time));
        return thread;
    }

    /* A task runs for a moment before it has its Ruby thread, and its stand-in then becomes that thread. */
    if (!thread && task->thread && !task->thread->address && (!task->was_vacant || task->thread->event.is_main))
        return thread_make_ruby(&process->threads, task->thread, &who) == 0 ? task->thread : NULL;
    if (task->thread && task->thread != thread)
        vacate(books, process, task, time);
    thread = thread ?: thread_find_or_add(books, &process->threads, &who);
    if (thread && thread->task != task)
        tie(books, process, task, thread);
    return thread;
}

struct account_thread *process_thread_of(struct books *books, struct account_process *process, struct task *task,
                                         const struct stack_record *record)
{
    int64_t time = (int64_t)record->header.time;
    struct account_thread *thread;
    if (record->thread && !(task && task->end)) {
        thread = ruby_thread_of(books, process, task, record);
    } else {
        /* The main thread runs on, to tear the VM down. */
        bool has_finished = record->source == SOURCE_TICK && !(record->flags & SEEN_UNREADABLE) && !task->end;
        if (has_finished && task->thread && task->thread->event.is_ruby && !task->thread->event.is_main)
            vacate(books, process, task, time);
        task->was_vacant |= has_finished && task->state == TASK_BLOCKED;
        thread = process_thread_on(books, process, task, time);
    }
    if (thread)
        take_name(thread, record);
    return thread;
}

void process_note(struct books *books, struct account_process *process, enum note_topic topic, const char *text)
{
    struct note_message note = {.header.process = process->event.id, .topic = topic};
    snprintf(note.text, sizeof(note.text), "%s", text);
    notes_add(&process->notes, books->writer, &note);
}

void process_end(struct account_process *process, int64_t time)
{
    process->event.end = MAX(MAX(time, process->observed), process->event.start);
    process->is_stale = true;
    vec_each(task, &process->tasks)
        task_end(*task, &process->threads, process->event.end);
    vec_each(thread, &process->threads)
        thread_end(&process->threads, *thread, process->event.end);
}

static void explain(struct books *books, const struct account_process *process, enum note_topic topic, const char *text)
{
    if (!notes_have(&process->notes, topic))
        store_put_note(books->writer, &(struct note_event){process->event.id, topic, text, 0});
}

static void explain_gaps(struct books *books, const struct account_process *process)
{
    const struct recording_event *recording = &books->recording;
    if (!process->traits.version[0]) {
        explain(books, process, NOTE_BRIEF,
                "It ended before its VM could be read, so all its time is under [starting].");
        return;
    }
    if (recording->has_gvl && !process->traits.has_gvl)
        explain(books, process, NOTE_GVL,
                "This build's scheduler is not laid out as expected, so its GVL cannot be read.");
    else if (recording->has_gvl && process->event.gvl_method != METHOD_PROBES)
        explain(books, process, NOTE_GVL_ACQUISITIONS,
                "Only probes count acquisitions of the GVL, and they did not run throughout.");
    if (recording->has_waits && !process->traits.has_mutexes)
        explain(books, process, NOTE_LOCKS,
                "This build's threads are not laid out as expected, so its locks cannot be read.");
    if (recording->has_waits && !process->traits.has_fibers)
        explain(books, process, NOTE_FIBERS,
                "This build's pool of fibers was not found, so suspended ones cannot be read.");
    if (recording->has_gc && !process->traits.has_gc)
        explain(books, process, NOTE_GC,
                "This build's garbage collector is not laid out as expected, so it cannot be read.");
    if (!process->traits.has_allocated)
        explain(books, process, NOTE_ALLOC, "This build's count of allocated objects is not where it was expected.");
}

static void store_row(struct books *books, const struct account_process *process, int64_t time, bool is_final)
{
    struct process_event event = process->event;
    event.end = event.end ?: is_final ? MAX(time, event.start) : 0;
    event.lock_method = books->recording.has_waits && process->traits.has_mutexes ? METHOD_SAMPLED : METHOD_NONE;
    event.fiber_method = books->recording.has_waits && process->traits.has_fibers ? METHOD_SAMPLED : METHOD_NONE;
    description_fill(&process->description, &event);
    event.ruby_version = process->traits.version[0] ? process->traits.version : NULL;
    store_put_process(books->writer, &event);
}

void process_store(struct books *books, struct account_process *process, int64_t time, bool is_final)
{
    if (process->is_stale || is_final)
        store_row(books, process, time, is_final);
    process->is_stale = false;
    if (is_final)
        explain_gaps(books, process);

    vec_each(observation, &process->observations) {
        if (observation->thread)
            observation->thread->is_needed = true;
        if (observation->task)
            observation->task->is_needed = true;
        if (observation->holder.thread)
            observation->holder.thread->is_needed = true;
    }
    for (size_t i = 0; i < RECENT_MUTEXES; i++) {
        if (process->mutexes.recent[i].holder.thread)
            process->mutexes.recent[i].holder.thread->is_needed = true;
    }
    task_sweep(&process->tasks, time);
    thread_store_all(books, &process->threads, process->event.gvl_method, time, is_final);
}

void process_carry_over(struct books *books, struct account_process *process, const struct store_writer *from)
{
    process->event.start = books->recording.start;
    process->event.cpu = 0;
    process->event.is_estimated = process->event.has_missed_requests = false;
    process->is_stale = true;
    notes_store(&process->notes, books->writer);
    thread_carry_all(books, &process->threads, from);
    memset(process->mutexes.recent, 0, sizeof(process->mutexes.recent));
    vec_each(task, &process->tasks)
        books_carry_stack(books, from, &(*task)->stack);
    vec_each(observation, &process->observations) {
        books_carry_stack(books, from, &observation->stack);
        books_carry_stack(books, from, &observation->holder.stack);
        observation->time = books->recording.start;
    }
}
