// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The tick: user space runs this iterator over the tasks of one process. It reports the collector's counters, each
 * Ractor's GVL with its owner and waiters, the kernel's totals of each task that has changed, and the stacks of those
 * that are off the CPU with what they wait for, and now and then the suspended fibers. It runs in the profiler's own
 * thread, so it costs the target nothing but a share in its mmap lock.
 */
#define WALK_SLEEPABLE
#include "stack.h"
#include "task_totals.h"
#include "tick/fibers.h"
#include "tick/sight.h"
#include "tick/waits.h"

#define FINGERPRINT_SLOTS 16384
#define COVERS_ALL_FRAMES 1 /* in a fingerprint */
#define MARK_SLOTS 32768
#define MMAP_LOCK_WANTED 3 /* a writer holds it, or someone waits for it */

/* What a task looked like at the last tick. Tids of a process are near each other, so its marks share cache lines. */
struct task_mark {
    __u32 task; /* a hash of who it is */
    __u32 switches : 24;
    __u8 state : 6;
    bool has_stack : 1;   /* user space has the one that it stands in */
    bool wants_mutex : 1; /* whose owner may change while it sleeps */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, MARK_SLOTS);
    __type(key, __u32);
    __type(value, struct task_mark);
} task_marks SEC(".maps");

struct lock_scratch {
    __u64 ractor_node, node, head; /* places in Ruby's circular lists */
    __u64 fingerprint;
    __u64 stood; /* a parked thread's, from before its stack was read */
    __u32 ticker, listed, parked_count, thread_count, slot_count;
    bool is_whole;
    bool wants_stack;                /* of the task */
    bool has_stack;                  /* the last one that was read is good, and was sent */
    __u64 switches;                  /* the task's, from before its stack was read */
    struct counters_record counters; /* not on the stack, whose 512 bytes the deepest calls need */
    struct task_record task;
    __u64 parked[LOCK_MAX_THREADS];
    struct lock_record record;
    struct wait_scratch wait;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, TICKERS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct lock_scratch));
} lock_scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, TICKERS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct census));
} censuses SEC(".maps");

/* Of parked threads, as last reported. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, FINGERPRINT_SLOTS);
    __type(key, __u32);
    __type(value, __u64);
} fingerprints SEC(".maps");

struct tick {
    union {
        struct ruby_walk walk;
        struct census_walk fibers;
    };
    struct process *process;
    struct lock_scratch *locks;
    struct tick_call *call;
};

static long waiter_step(__u32 index, struct tick *tick)
{
    struct lock_scratch *locks = tick->locks;
    (void)index;
    if (locks->node == locks->head)
        return 1;
    locks->record.threads[ruby_bounded(locks->listed++, 2ULL * LOCK_MAX_THREADS)] =
        locks->node - tick->walk.reader.vm->layout.thread_queue_node;

    /* The list changes as we go. A node that has just left it points to itself. */
    if (ruby_read_word(&tick->walk.reader, locks->node) || tick->walk.reader.object->word == locks->node)
        return 1;
    locks->node = tick->walk.reader.object->word;
    return 0;
}

static long fingerprint_step(__u32 index, struct tick *tick)
{
    const __u64 *cfp = ruby_control_frame(&tick->walk, index);
    struct lock_scratch *locks = tick->locks;
    locks->fingerprint = ruby_mix(ruby_mix(locks->fingerprint, cfp[RUBY_CFP_PC]), cfp[RUBY_CFP_EP]);
    locks->fingerprint = ruby_mix(locks->fingerprint, cfp[RUBY_CFP_SELF]);
    return 0;
}

/* Of where the thread in the scratch stands, since Ruby keeps no count of its runs. 0 if that cannot be read. */
static __noinline __u64 fingerprint_of(struct tick *tick)
{
    const struct ruby_reader *reader = &tick->walk.reader;
    const struct ruby_layout *layout = &reader->vm->layout;
    struct scratch *scratch = scratch_of(&tick->walk);
    const struct ruby_thread_scratch *thread = &scratch->thread;
    const __u64 *ec = scratch->ruby.ec;
    if (ruby_thread_field(thread, layout->thread_native) || ruby_read_ec(reader, thread, scratch->ruby.ec))
        return 0;
    __u64 size = ec[RUBY_EC_STACK] + ec[RUBY_EC_STACK_SIZE] * 8 - ec[RUBY_EC_CFP], depth = size / layout->frame_size;
    __u64 count = depth < RUBY_CHUNK_FRAMES ? depth : RUBY_CHUNK_FRAMES;
    if (count && ruby_read_control_frames(&tick->walk, ec[RUBY_EC_CFP], count))
        return 0;

    __u64 who = ruby_mix(ruby_mix(thread->address, ruby_thread_field(thread, layout->thread_self)), ec[RUBY_EC_CFP]);
    who = ruby_mix(who, ruby_thread_field(thread, layout->thread_name));
    tick->locks->fingerprint = ruby_mix(who, ruby_thread_field(thread, layout->thread_wanted_mutex));
    bpf_loop(count, fingerprint_step, tick, 0);
    return tick->locks->fingerprint << 1 | (depth == count ? COVERS_ALL_FRAMES : 0);
}

/*
 * Notes where user space knows the thread in the scratch to stand, or 0 for nowhere, and returns whether that is as
 * before. A C frame does not say which method it is, so a fingerprint holds for a second.
 */
static __noinline bool note_as_reported(struct tick *tick, __u64 fingerprint)
{
    __u64 who = ruby_mix(ruby_mix(0, tick->walk.record->header.process), scratch_of(&tick->walk)->thread.address);
    __u64 *slot = element_of(&fingerprints, (who >> 32) % FINGERPRINT_SLOTS);
    if (!slot)
        return false;
    __u64 before = *slot, when = ruby_mix(tick->call->generation, tick->locks->record.header.time >> 30);
    *slot = ruby_mix(ruby_mix(who, when), fingerprint) * (fingerprint & COVERS_ALL_FRAMES);
    return before && *slot == before;
}

/* Lists a Ractor's next thread. One that is parked, on no carrier, has no task for the iterator to come to. */
static long member_step(__u32 index, struct tick *tick)
{
    struct lock_scratch *locks = tick->locks;
    const struct ruby_reader *reader = &tick->walk.reader;
    struct ruby_thread_scratch *scratch = &scratch_of(&tick->walk)->thread;
    __u64 thread = locks->node;
    (void)index;
    if (thread == locks->head || ruby_read_thread(reader, scratch, thread) || scratch->thread[0] == thread)
        return 1;

    __u64 *listed = &locks->record.threads[ruby_bounded(locks->listed++, 2ULL * LOCK_MAX_THREADS)];
    *listed = thread;
    locks->node = scratch->thread[0];
    if (ruby_thread_field(scratch, reader->vm->layout.thread_native)) {
        note_as_reported(tick, 0);
        return 0;
    }
    *listed |= MEMBER_IS_PARKED;
    if (locks->parked_count < LOCK_MAX_THREADS &&
        (settings.ticks_find_requests || !note_as_reported(tick, fingerprint_of(tick)))) {
        locks->parked[ruby_bounded(locks->parked_count++, LOCK_MAX_THREADS)] = thread;
        *listed |= MEMBER_HAS_MOVED;
    } else if (wait_find_mutex(&tick->walk, &locks->wait)) {
        wait_send(&locks->wait.record, tick->walk.record->header.process);
    }
    return 0;
}

static __always_inline long report_lock(struct tick *tick, __u64 ractor)
{
    const struct ruby_reader *reader = &tick->walk.reader;
    const struct ruby_vm *vm = reader->vm;
    struct ruby_thread_scratch *lock = &scratch_of(&tick->walk)->thread;
    struct lock_scratch *locks = tick->locks;
    struct lock_record *record = &locks->record;

    if (ruby_read_lock(reader, lock, ractor))
        return -1;
    record->header = header_for(RECORD_LOCK, tick->walk.record->header.process);
    record->ractor = ractor;
    record->owner = ruby_lock_word(vm, lock, vm->layout.ractor_owner);
    record->is_handing_over =
        vm->layout.ractor_is_running && !*ruby_lock_field(vm, lock, vm->layout.ractor_is_running, 1);

    locks->listed = 0;
    locks->head = ractor + vm->layout.ractor_queue;
    locks->node = ruby_lock_word(vm, lock, vm->layout.ractor_queue);
    bpf_loop(LOCK_MAX_THREADS, waiter_step, tick, 0);
    record->waiter_count = locks->listed;
    if (locks->listed == LOCK_MAX_THREADS && locks->node != locks->head)
        return -1;
    record->member_count = 0;
    record->has_members = false;
    if (ruby_lock_runs_mn(vm, lock) && ruby_read_word(reader, ractor + vm->layout.ractor_threads) == 0) {
        locks->head = ractor + vm->layout.ractor_threads;
        locks->node = reader->object->word;
        bpf_loop(LOCK_MAX_THREADS, member_step, tick, 0);
        record->member_count = locks->listed - record->waiter_count;
        record->has_members = locks->node == locks->head;
    }

    record->header.time = bpf_ktime_get_ns(); /* a tick can be preempted, and all that it lists must exist by then */
    __u64 listed = locks->listed;
    walk_pin(listed);
    if (listed > 2ULL * LOCK_MAX_THREADS)
        return -1;
    return emit(record, __builtin_offsetof(struct lock_record, threads) + listed * 8);
}

static long ractor_step(__u32 index, struct tick *tick)
{
    const struct ruby_reader *reader = &tick->walk.reader;
    const struct ruby_vm *vm = reader->vm;
    struct lock_scratch *locks = tick->locks;
    __u64 ractor = vm->address;

    if (vm->layout.vm_ractors) {
        if (ruby_read_word(reader, locks->ractor_node))
            return 1;
        locks->ractor_node = reader->object->word;
        ractor = locks->ractor_node - vm->layout.ractor_node;
    }
    locks->is_whole = vm->layout.vm_ractors ? locks->ractor_node == vm->address + vm->layout.vm_ractors : index == 1;
    return locks->is_whole || report_lock(tick, ractor);
}

static __always_inline void report_process(struct tick *tick)
{
    const struct ruby_vm *vm = tick->walk.reader.vm;
    struct counters_record *record = &tick->locks->counters;
    record->header = header_for(RECORD_TICK_BEGIN, tick->walk.record->header.process);
    record->gc = tick->walk.record->gc;
    ruby_read_allocated(&tick->walk.reader, &scratch_of(&tick->walk)->gc, &record->gc);
    bool has_begun = emit(record, sizeof(*record)) == 0;

    tick->locks->is_whole = !vm->has_gvl;
    tick->locks->ractor_node = vm->address + vm->layout.vm_ractors;
    if (has_begun && vm->has_gvl)
        bpf_loop(MAX_RACTORS + 1, ractor_step, tick, 0);
    tick->locks->slot_count = census_begin(&tick->fibers, tick->process, &tick->call->must_repeat);
    tick->call->has_begun = true;
    tick->call->is_whole = has_begun && tick->locks->is_whole;
}

static __always_inline __u64 switches_of(const struct task_struct *task)
{
    return task->nvcsw + task->nivcsw;
}

static __always_inline int find_task_thread(struct tick *tick)
{
    struct task_struct *task = tick->walk.reader.source;
    struct stack_record *record = tick->walk.record;

    stack_begin(record, SOURCE_TICK, tid_of(task));
    record->task_began = task->start_time;
    int found = stack_find_thread(&tick->walk);
    if (found == 0 &&
        !ruby_thread_runs_on(&tick->walk.reader, &scratch_of(&tick->walk)->thread, arch_thread_pointer(task)))
        return RUBY_ABSENT;
    return found;
}

static __always_inline int find_parked_thread(struct tick *tick, __u32 index)
{
    stack_begin(tick->walk.record, SOURCE_TICK, 0);
    int found = ruby_read_thread(&tick->walk.reader, &scratch_of(&tick->walk)->thread,
                                 tick->locks->parked[ruby_bounded(index, LOCK_MAX_THREADS)]);
    tick->locks->stood = found ? 0 : fingerprint_of(tick); /* which also reads its execution context */
    return tick->locks->stood ? 0 : found ?: RUBY_UNREADABLE;
}

static __always_inline int find_fiber(struct tick *tick)
{
    stack_begin(tick->walk.record, SOURCE_FIBER, 0);
    return census_next(&tick->fibers);
}

/* Out of line, so that the ways to a thread leave the verifier one state to walk its stack in. */
static __noinline bool identify_thread(struct tick *tick, __u32 index)
{
    int found = index < tick->locks->parked_count   ? find_parked_thread(tick, index)
                : index < tick->locks->thread_count ? find_task_thread(tick)
                                                    : find_fiber(tick);
    return stack_identify(&tick->walk, found);
}

/* What was read of a thread that ran meanwhile is partly of one place and partly of another. */
static __always_inline bool has_thread_run(struct tick *tick)
{
    const struct task_struct *task = tick->walk.reader.source;
    struct ruby_thread_scratch *thread = &scratch_of(&tick->walk)->thread;
    if (tick->walk.record->tid)
        return is_on_cpu(task) || switches_of(task) != tick->locks->switches;
    return !tick->locks->stood || ruby_read_thread(&tick->walk.reader, thread, thread->address) ||
           fingerprint_of(tick) != tick->locks->stood;
}

static __noinline void send_thread(struct tick *tick)
{
    struct stack_record *record = tick->walk.record;
    struct wait_scratch *wait = &tick->locks->wait;

    wait->record.subject.kind = SUBJECT_NONE;
    if (record->thread)
        wait_find(&tick->walk, wait);
    if (*(const volatile __u32 *)&tick->process->id != record->header.process) /* the map has reused its entry */
        record->flags |= SEEN_UNREADABLE;
    tick->locks->has_stack = !has_thread_run(tick) && stack_send(record, COUNTER_LOST_TICKS) == 0 &&
                             wait_send(&wait->record, record->header.process) && !(record->flags & SEEN_UNREADABLE);
    note_as_reported(tick, !record->tid && tick->locks->has_stack ? tick->locks->stood : 0);
}

/*
 * Reports each parked thread, the task's own, and then the fibers. One step serves all, so that the walkers are
 * verified once.
 */
static long thread_step(__u32 index, struct tick *tick)
{
    struct task_struct *task = tick->walk.reader.source;
    struct stack_record *record = tick->walk.record;

    if (index >= tick->locks->thread_count && census_is_over(tick->fibers.census))
        return 1;
    if (identify_thread(tick, index)) {
        ruby_walk_stack(&tick->walk);
        if (record->tid) {
            stack_add_native(&tick->walk);
            if (settings.kernel)
                stack_took_kernel(record,
                                  bpf_get_task_stack(task, stack_kernel_room(record), KERNEL_MAX_FRAMES * 8, 0));
        }
    }
    if (record->source == SOURCE_TICK)
        send_thread(tick);
    else if (record->thread)
        census_add_group(&tick->fibers);
    return 0;
}

static long sight_step(__u32 index, struct tick *tick)
{
    if ((index < tick->locks->parked_count ? find_parked_thread(tick, index) : find_task_thread(tick)) == 0)
        report_sight(&tick->walk, tick->locks->ticker);
    return 0;
}

/* The task has not run, but the Mutex that it waits for may have changed hands. */
static __noinline void report_owner(struct tick *tick)
{
    if (stack_find_thread(&tick->walk) == 0 && wait_find_mutex(&tick->walk, &tick->locks->wait))
        wait_send(&tick->locks->wait.record, tick->walk.record->header.process);
}

static __always_inline void report_end(struct tick_call *call)
{
    const struct process *process = bpf_map_lookup_elem(&processes, &call->pid);
    if (!process)
        return;
    call->must_repeat |= settings.ticks_read_stacks && !call->is_whole;
    struct tick_end_record record = {.since = call->since,
                                     .period = call->period,
                                     .is_whole = call->is_whole,
                                     .has_skipped_threads = call->has_skipped_threads};
    record.header = header_for(RECORD_TICK_END, process->id);
    if (emit(&record, sizeof(record))) {
        count_loss(COUNTER_LOST_TICKS);
        call->must_repeat = true;
    }
}

/* Reports the task if it has changed, and brings its mark up to date. */
static __noinline void report_task(struct task_struct *task, struct tick *tick, struct task_mark *mark)
{
    struct task_record *record = &tick->locks->task;
    __u64 who = ruby_mix(ruby_mix(ruby_mix(task->start_time, task->pid), tick->process->id), tick->call->generation);
    tick->locks->switches = switches_of(task);
    struct task_mark now = {who, tick->locks->switches, state_of(task), false, false};
    bool is_same = now.task == mark->task && now.switches == mark->switches && now.state != TASK_ON_CPU;
    now.has_stack = is_same && mark->has_stack;
    now.wants_mutex = now.has_stack && mark->wants_mutex;

    bool is_at_rest = now.state >= TASK_BLOCKED;
    tick->call->must_repeat |= !is_at_rest;
    if (!is_same || !is_at_rest || now.state != mark->state) {
        *record = (struct task_record){header_for(RECORD_TASK, tick->process->id), .tid = tid_of(task),
                                       .state = now.state, .keeps_its_stack = now.has_stack};
        read_totals(task, &record->totals);
        if (emit(record, sizeof(*record))) {
            count_loss(COUNTER_LOST_TICKS);
            tick->call->must_repeat = true;
            now = (struct task_mark){0};
        }
    }
    tick->locks->wants_stack = now.state != TASK_ON_CPU && !now.has_stack;
    *mark = now;
}

/* Under PREEMPT_RT the count of readers is negative until a writer comes. */
static __always_inline bool is_mmap_lock_wanted(const struct mm_struct *mm)
{
    const struct rw_semaphore *lock = &mm->mmap_lock;
    if (bpf_core_field_exists(lock->count))
        return BPF_CORE_READ(lock, count.counter) & MMAP_LOCK_WANTED;
    return BPF_CORE_READ((const struct rw_semaphore___rt *)lock, rwbase.readers.counter) >= 0;
}

/*
 * Each thread that may be inside a tick has arguments and scratch space of its own. The function is global so that the
 * verifier does not know its result, and does not go through the walkers once for each.
 */
__noinline __u32 ticker_index(void)
{
    const struct shared *state = element_of(&shared, 0);
    __u32 tid = tid_of(bpf_get_current_task_btf()), index = 0;
    while (state && index < TICKERS - 1 && state->ticks[index].ticker != tid)
        index++;
    return index;
}

SEC("iter.s/task")
int on_tick(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct shared *state = element_of(&shared, 0);
    if (!state)
        return 0;
    __u32 index = ticker_index();
    struct tick tick = {.fibers.census = element_of(&censuses, index),
                        .locks = element_of(&lock_scratches, index),
                        .call = &state->ticks[ruby_bounded(index, TICKERS)]};
    if (!task) {
        report_end(tick.call);
        return 0;
    }

    bool is_alive = task->mm && !(task->flags & TASK_IS_EXITING);
    tick.process = is_alive ? process_at(tick.call->pid, task) : NULL;
    struct task_mark *mark = element_of(&task_marks, task->pid % (__u32)MARK_SLOTS);
    if (!tick.process || !tick.locks || !tick.fibers.census || !mark)
        return 0;
    report_task(task, &tick, mark);
    bool wants_more = tick.locks->wants_stack || mark->wants_mutex || settings.ticks_find_requests;
    if (!settings.ticks_read_stacks || (tick.call->has_begun && !wants_more))
        return 0;

    /* Our reads would hold up a target that is changing its mappings, and it would hold up us. */
    if (!tick.call->may_read || is_mmap_lock_wanted(BPF_CORE_READ(task, mm))) {
        tick.call->must_repeat = tick.call->has_skipped_threads = true;
        return 0;
    }

    if (!stack_prepare(&tick.walk, element_of(&scratches, settings.cpu_count + index), task, tick.process))
        return 0;
    tick.locks->ticker = index;
    tick.locks->parked_count = 0;
    tick.locks->slot_count = 0;
    if (!tick.call->has_begun)
        report_process(&tick);
    if (mark->wants_mutex)
        report_owner(&tick);
    if (settings.ticks_find_requests)
        bpf_loop(tick.locks->parked_count + 1, sight_step, &tick, 0);
    tick.locks->thread_count = tick.locks->parked_count + tick.locks->wants_stack;
    bpf_loop(tick.locks->thread_count + tick.locks->slot_count, thread_step, &tick, 0);
    if (tick.locks->slot_count && !census_end(&tick.fibers, tick.process))
        tick.call->must_repeat = true;
    if (tick.locks->wants_stack) {
        mark->has_stack = tick.locks->has_stack;
        mark->wants_mutex = tick.locks->wait.record.subject.kind == SUBJECT_MUTEX;
        tick.call->must_repeat |= !mark->has_stack;
    }
    tick.call->must_repeat |= settings.ticks_find_requests;
    return 0;
}
