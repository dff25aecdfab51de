/*
 * Real sessions, replayed. Each expectation is worked out from the stream's own records or is an identity, so none is a
 * matter of chance, and all hold for streams that are captured anew.
 */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>

#include "abi/ruby.h"
#include "base/clock.h"
#include "record/account/replay.h"

static const char *const streams[] = {"sampled_contention", "probed_contention", "brief_lives",
                                      "mn_threads",         "garbage",           "stopped_profiler"};
static const char *stream;

#define EXPECT(expected, ...) expect(__LINE__, expected, replay_query(__VA_ARGS__))

TestSuite(replay, .fini = replay_release);

static bool run(const char *name)
{
    replay_run(stream = name);
    return true;
}

static void expect(int line, int64_t expected, int64_t actual)
{
    cr_expect_eq(actual, expected, "line %d, %s: %" PRId64 " for %" PRId64, line, stream, actual, expected);
}

static int64_t time_of(const void *record)
{
    return (int64_t)((const struct record_header *)record)->time - replay.start;
}

/* What the last frame record before a stack says of its leaf; NULL unless that is a method written in Ruby. */
static const struct frame_record *leaf_method(const struct stack_record *stack)
{
    const struct frame_record *leaf = NULL, *code = NULL;
    if (!stack->ruby_count || stack->gc.flags & RUBY_GC_RUNNING)
        return NULL;
    replay_each(frame_record, frame, RECORD_FRAME) {
        if (frame->key == stack->words[0] && frame->header.time <= stack->header.time)
            leaf = frame;
    }
    replay_each(frame_record, frame, RECORD_FRAME) {
        if (leaf && !frame->is_line_only &&
            (frame == leaf || (leaf->is_line_only && frame->code_key == leaf->code_key)))
            code = frame;
    }
    return code && code->has_pc && code->texts[FRAME_TEXT_LABEL].state == TEXT_COPIED ? code : NULL;
}

Test(replay, each_timer_record_is_one_sample_at_its_time_in_its_method)
{
    for (size_t i = 0; i < ARRAY_SIZE(streams) && run(streams[i]); i++) {
        int64_t count = 0, named = 0;
        replay_each(stack_record, stack, RECORD_STACK) {
            if (stack->source != SOURCE_TIMER)
                continue;
            const struct frame_record *method = leaf_method(stack);
            struct text label = method ? method->texts[FRAME_TEXT_LABEL] : (struct text){0};
            count++;
            named += method != NULL;
            EXPECT(1,
                   "SELECT count(*) FROM sample JOIN thread ON thread.id = thread LEFT JOIN leaf USING (stack) "
                   "WHERE kind = 0 AND NOT flags & 16 AND time = %" PRId64 " AND process = %u AND tid IN (0, %u) "
                   "AND weight > 0 AND ifnull(leaf.name, '') GLOB '*%.*s'",
                   time_of(stack), stack->header.process, stack->tid, label.length,
                   method ? method->bytes + label.offset : "");
        }
        cr_expect_gt(named, 0, "%s", stream);
        expect(__LINE__, count, (int64_t)replay.totals.samples);
        EXPECT(count, "SELECT count(*) FROM sample WHERE kind = 0 AND NOT flags & 16");
    }
}

static bool has_totals(const struct record_header *record)
{
    return record->kind == MESSAGE_TASK_FOUND || record->kind == RECORD_TASK || record->kind == RECORD_THREAD_EXIT ||
           record->kind == RECORD_EXIT;
}

/* What the kernel counted for a task: since its birth, or if it is older than the recording, since its first reading.
 */
static struct task_totals counted_for(uint32_t tid)
{
    struct task_totals first = {0}, last = {0};
    vec_each(item, &replay.records) {
        const struct task_record *task = (const void *)*item;
        if (!has_totals(*item) || task->tid != tid)
            continue;
        if (!last.began && (int64_t)task->totals.began < replay.start)
            first = task->totals;
        last = (struct task_totals){task->totals.began, MAX(last.cpu, task->totals.cpu),
                                    MAX(last.queued, task->totals.queued), 0};
    }
    return (struct task_totals){last.began, last.cpu - first.cpu, last.queued - first.queued, 0};
}

static int64_t cpu_of(uint32_t process)
{
    VEC(uint32_t) tids = {0};
    uint64_t cpu = 0;
    vec_each(item, &replay.records) {
        const struct task_record *task = (const void *)*item;
        bool is_new = has_totals(*item) && task->header.process == process;
        vec_each(tid, &tids)
            is_new = is_new && *tid != task->tid;
        if (is_new) {
            cr_assert_eq(vec_push(&tids, task->tid), 0);
            cpu += counted_for(task->tid).cpu;
        }
    }
    vec_release(&tids);
    replay_each(task_record, rest, RECORD_TORN_DOWN)
        cpu += rest->header.process == process ? rest->totals.cpu : 0;
    return (int64_t)cpu;
}

Test(replay, cpu_time_of_each_process_is_the_kernels)
{
    for (size_t i = 0; i < ARRAY_SIZE(streams) && run(streams[i]); i++) {
        replay_each(process_message, process, MESSAGE_PROCESS)
            EXPECT(cpu_of(process->header.process), "SELECT cpu FROM process WHERE pid = %d", process->pid);
        replay_each(fork_record, fork, RECORD_FORK)
            EXPECT(cpu_of(fork->header.process), "SELECT cpu FROM process WHERE pid = %u", fork->pid);
        cr_expect_gt(replay_query("SELECT sum(cpu) FROM process"), 0);
    }
}

/* Up to the last tick before each commit that finds it with 16 periods or more of new CPU time. */
Test(replay, samples_of_a_busy_thread_share_out_just_its_cpu_time)
{
    for (size_t i = 0; i < 2 && run(streams[i]); i++) {
        int64_t tid = replay_query("SELECT tid FROM thread WHERE name = 'hog'"), before = 0, checked = 0;
        vec_each(commit, &replay.commits) {
            int64_t cpu = 0, until = 0;
            for (size_t at = 0; at < *commit; at++) {
                const struct task_record *task = (const void *)replay.records.items[at];
                cpu = has_totals(&task->header) && task->tid == tid ? MAX(cpu, (int64_t)task->totals.cpu) : cpu;
                until = task->header.kind == RECORD_TICK_END ? time_of(task) : until;
            }
            if (cpu - before >= 16 * replay_query("SELECT period FROM recording")) {
                checked++;
                EXPECT(cpu,
                       "SELECT sum(weight) FROM weights WHERE metric = 'cpu' AND tid = %" PRId64
                       " AND time <= %" PRId64,
                       tid, until);
            }
            before = cpu;
        }
        cr_expect_gt(checked, 0, "%s", stream);
    }
}

/* docs/gvl-gc.md allows three samples. */
Test(replay, samples_sum_to_the_kernels_cpu_time_but_for_the_last_balance)
{
    for (size_t i = 0; i < ARRAY_SIZE(streams) && run(streams[i]); i++) {
        int64_t off = replay_query("SELECT sum(weight) - (SELECT sum(cpu) FROM process) FROM sample WHERE kind = 0");
        cr_expect_leq(llabs(off), 3 * replay_query("SELECT period FROM recording"), "%s: %" PRId64, stream, off);
    }
}

Test(replay, spans_of_a_thread_follow_one_another_and_fill_its_life)
{
    for (size_t i = 0; i < ARRAY_SIZE(streams) && run(streams[i]); i++) {
        replay_query("CREATE TEMP TABLE own AS SELECT thread, span.start, duration, thread.start AS birth, stop, "
                     "lag(span.start + duration) OVER (PARTITION BY thread ORDER BY span.start) AS previous_end "
                     "FROM span JOIN thread ON thread.id = thread WHERE duration > 0 AND NOT is_estimated");
        cr_expect_gt(replay_query("SELECT count(*) FROM own"), 0, "%s", stream);
        EXPECT(0, "SELECT count(*) FROM own WHERE start != ifnull(previous_end, birth)");
        EXPECT(0, "SELECT count(*) FROM (SELECT sum(duration) AS wall, stop - birth AS life FROM own GROUP BY thread) "
                  "WHERE wall NOT BETWEEN life AND life * 1.02");
    }
}

Test(replay, a_native_threads_life_is_its_tasks)
{
    run("sampled_contention");
    int64_t count = 0;
    replay_each(task_record, exit, RECORD_THREAD_EXIT) {
        count++;
        EXPECT((int64_t)exit->totals.began - replay.start, "SELECT start FROM thread WHERE tid = %u", exit->tid);
        EXPECT(time_of(exit), "SELECT stop FROM thread WHERE tid = %u", exit->tid);
    }
    cr_expect_gt(count, 0);
}

Test(replay, blame_sums_to_the_waits_and_holds_to_no_more_than_has_passed)
{
    for (size_t i = 0; i < ARRAY_SIZE(streams) && run(streams[i]); i++) {
        EXPECT(0, "SELECT count(*) FROM (SELECT 1 FROM span JOIN thread ON thread.id = thread GROUP BY process, lock "
                  "HAVING sum(gvl_wait) != sum(gvl_blame) OR sum(gvl_held) > (SELECT duration FROM recording))");
        cr_expect(!strstr(stream, "contention") || replay_query("SELECT sum(gvl_wait) FROM span") > NS_PER_S);
    }
}

struct turns {
    int64_t count, wait, longest;
};

static bool is_queued(const struct lock_record *lock, uint64_t thread)
{
    for (size_t i = 0; i < lock->waiter_count; i++) {
        if (lock->threads[i] == thread)
            return true;
    }
    return lock->owner == thread && lock->is_handing_over;
}

/* With `ticks_end_waits`, a wait also ends at a tick that finds that the thread has left the queue before its probe
 * fires. */
static struct turns probed_turns(uint32_t tid, bool ticks_end_waits)
{
    uint64_t thread = 0;
    replay_each(stack_record, stack, RECORD_STACK)
        thread = stack->tid == tid && stack->thread ? stack->thread : thread;

    struct turns turns = {0};
    int64_t ready = 0;
    bool was_queued = false;
    vec_each(item, &replay.records) {
        const struct gvl_record *step = (const void *)*item;
        bool is_step = (*item)->kind == RECORD_GVL && step->thread == thread;
        bool has_left = false;
        if (ticks_end_waits && (*item)->kind == RECORD_LOCK) {
            has_left = was_queued && !is_queued((const void *)*item, thread);
            was_queued = is_queued((const void *)*item, thread);
        }
        if (!is_step && !has_left)
            continue;
        was_queued = false;
        int64_t wait = ready ? MAX(time_of(*item) - ready, 0) : 0;
        turns.count += is_step && step->step == GVL_ACQUIRED;
        turns.wait += wait;
        turns.longest = MAX(turns.longest, wait);
        ready = is_step && step->step == GVL_READY ? time_of(step) : 0;
    }
    return turns;
}

/* The two reckonings are the same unless a tick fell into a handover. */
Test(replay, probed_waits_are_those_between_the_probes_events)
{
    static const char *const names[] = {"sleeper", "io", "gvl_free", "hog"};
    run("probed_contention");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        int64_t tid = replay_query("SELECT tid FROM thread WHERE name = '%s'", names[i]);
        int64_t wait =
            replay_query("SELECT sum(weight) FROM weights WHERE metric = 'gvl-wait' AND tid = %" PRId64, tid);
        int64_t longest = replay_query("SELECT gvl_longest_wait FROM thread WHERE tid = %" PRId64, tid);
        struct turns least = probed_turns(tid, true), most = probed_turns(tid, false);
        cr_expect_gt(most.count, 5);
        EXPECT(most.count, "SELECT gvl_acquisitions FROM thread WHERE tid = %" PRId64, tid);
        cr_expect(wait >= least.wait && wait <= most.wait, "%s: %" PRId64 " for %" PRId64, names[i], wait, most.wait);
        cr_expect(longest >= least.longest && longest <= most.longest, "%s", names[i]);
    }
}

static struct gc_reading last_reading(uint32_t process, struct gc_reading last)
{
    vec_each(item, &replay.records) {
        const struct gc_reading *gc = (*item)->kind == RECORD_STACK        ? &((struct stack_record *)*item)->gc
                                      : (*item)->kind == RECORD_TICK_BEGIN ? &((struct counters_record *)*item)->gc
                                                                           : NULL;
        if (gc && gc->is_valid && (*item)->process == process)
            last = (struct gc_reading){.count = MAX(last.count, gc->count),
                                       .major = MAX(last.major, gc->major),
                                       .mark_time = MAX(last.mark_time, gc->mark_time),
                                       .sweep_time = MAX(last.sweep_time, gc->sweep_time),
                                       .allocated = MAX(last.allocated, gc->allocated)};
    }
    return last;
}

Test(replay, collections_their_time_and_objects_are_what_rubys_counters_gained)
{
    run("garbage");
    cr_expect_gt(replay_query("SELECT sum(major) FROM gc_cycle"), 3);
    replay_each(process_message, process, MESSAGE_PROCESS) {
        struct gc_reading first = process->gc, last = last_reading(process->header.process, first);
        int64_t mark = (int64_t)(last.mark_time - first.mark_time),
                sweep = (int64_t)(last.sweep_time - first.sweep_time);
        EXPECT((int64_t)(last.count - first.count), "SELECT sum(minor + major) FROM gc_cycle");
        EXPECT((int64_t)(last.major - first.major), "SELECT sum(major) FROM gc_cycle");
        EXPECT(mark, "SELECT sum(mark) FROM gc_cycle");
        EXPECT(sweep, "SELECT sum(sweep) FROM gc_cycle");
        EXPECT(mark + sweep, "SELECT sum(weight) FROM sample WHERE kind = 1");
        EXPECT((int64_t)(last.allocated - first.allocated), "SELECT allocated_objects FROM process");
    }
}

Test(replay, each_brief_fork_is_a_process_from_its_fork_to_its_exit)
{
    run("brief_lives");
    int64_t forks = 0;
    replay_each(fork_record, fork, RECORD_FORK) {
        forks++;
        EXPECT(time_of(fork), "SELECT start FROM process WHERE pid = %u", fork->pid);
    }
    replay_each(task_record, exit, RECORD_EXIT)
        EXPECT(time_of(exit), "SELECT stop FROM process WHERE id = %u", exit->header.process);
    cr_expect_gt(forks, 10);
    EXPECT(forks, "SELECT count(*) FROM process child JOIN process parent ON parent.pid = child.parent_pid");
    cr_expect_gt(replay_query("SELECT sum(is_estimated) FROM process"), forks / 2);
}

Test(replay, mn_threads_are_apart_from_their_carriers)
{
    run("mn_threads");
    EXPECT(3, "SELECT count(*) FROM thread WHERE is_ruby AND NOT is_main AND tid = 0");
    for (int actor = 0; actor < 3; actor++) {
        EXPECT(1,
               "SELECT count(DISTINCT thread) FROM span JOIN stack_frames USING (stack) "
               "WHERE name IN ('Rounds#work%d', 'Rounds#nap%d')",
               actor, actor);
    }
}

Test(replay, time_without_ticks_is_unknown_and_counted_as_lost)
{
    run("stopped_profiler");
    int64_t last = 0, gap = 0;
    replay_each(tick_end_record, tick, RECORD_TICK_END) {
        gap = MAX(gap, time_of(tick) - last);
        last = time_of(tick);
    }
    int64_t unknown = replay_query("SELECT sum(duration) FROM span WHERE state = 8");
    cr_expect_gt(gap, NS_PER_S);
    EXPECT(unknown, "SELECT count FROM loss WHERE kind = 7");
    EXPECT(unknown, "SELECT sum(duration) FROM span JOIN leaf USING (stack) WHERE name = '[unknown]'");

    /* The thread that worked slept for most of the gap; one that did not move has its stack throughout. */
    cr_expect(unknown > gap / 2 && unknown < gap, "%" PRId64 " of %" PRId64, unknown, gap);
    EXPECT(0, "SELECT count(*) FROM span JOIN thread ON thread.id = thread WHERE state = 8 AND is_main");
}
