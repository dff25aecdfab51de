#include <criterion/criterion.h>

#include "record/account/ledger.h"

TestSuite(time, .init = ledger_open, .fini = ledger_release);

static void tick_for(int64_t from_ms, int64_t to_ms, const char *threads)
{
    for (int64_t ms = from_ms + PERIOD_MS; ms <= to_ms; ms += PERIOD_MS)
        ledger_tick(ms, threads);
}

static int64_t time_in(enum thread_state state)
{
    int64_t sum = 0;
    vec_each(span, &ledger.rows.spans)
        sum += span->state == state ? span->duration : 0;
    return sum;
}

Test(time, a_change_is_taken_to_lie_midway_between_two_ticks)
{
    tick_for(0, 100, "Ba Bx");
    tick_for(100, 300, "Bb Bx");
    ledger_close(300);

    cr_assert_leq(llabs(SPAN_SUM(duration, 'a') - MS(105)), MS(4));
    cr_assert_eq(SPAN_SUM(duration, 'a') + SPAN_SUM(duration, 'b'), MS(300));
    cr_assert_eq(SPAN_SUM(duration, 'x'), MS(300));
}

Test(time, samples_share_out_the_kernels_cpu_time_whatever_their_own_weight)
{
    for (int64_t ms = 10; ms <= 1000; ms += 10) {
        if (ms % 40) /* a quarter too few */
            ledger_sample(ms - 1, 1, ms % 40 == 10 ? 'a' : 'b');
        ledger_tick(ms, "C-");
    }
    ledger_close(1000);

    cr_assert_eq(ledger_weight(SAMPLE_CPU, 0), MS(1000));
    cr_assert_leq(llabs(ledger_weight(SAMPLE_CPU, 'a') - MS(1000) / 3), 100);
    cr_assert_eq(SPAN_SUM(duration, 'a'), ledger_weight(SAMPLE_CPU, 'a'));
    cr_assert_eq(ledger.rows.processes.items[0].cpu, MS(1000));
}

Test(time, stolen_time_is_wall_time_and_no_cpu_time)
{
    account_set_steal(ledger.account, 0.25);
    for (int64_t ms = 10; ms <= 2000; ms += 10) {
        ledger_sample(ms - 1, 1, 'a');
        ledger.totals[1].cpu -= MS(2);
        ledger_tick(ms, "C-");
        if (ms % 500 == 0)
            ledger_commit(ms);
    }
    ledger_close(2000);

    cr_assert_eq(ledger_weight(SAMPLE_CPU, 'a'), MS(1600));
    cr_assert_eq(SPAN_SUM(duration, 'a'), MS(2000));
    cr_assert_eq(time_in(THREAD_RUNNING), MS(2000));
}

Test(time, the_cpu_time_of_lost_samples_goes_to_no_neighbour)
{
    for (int64_t ms = 10; ms <= 1000; ms += 10) {
        if (ms <= 800)
            ledger_sample(ms - 1, 1, 'a');
        ledger_tick(ms, "C-");
    }
    LEDGER_TAKE(loss_message, MESSAGE_LOSS, 1000, LOSS_SAMPLES_RING, 20);
    ledger_close(1000);

    cr_assert(ledger_weight(SAMPLE_CPU, 'a') == MS(800) && ledger_weight(SAMPLE_CPU, '[') == MS(200));
    cr_assert(SPAN_SUM(duration, 'a') == MS(800) && SPAN_SUM(duration, '[') == MS(200));
}

Test(time, time_in_which_the_process_did_not_run_stays_with_the_stack_that_it_slept_in)
{
    ledger_tick(10, "Bs");
    ledger_begin_tick(1000, "Ba");
    ledger_end_tick(1000, 990);
    ledger_close(1000);

    cr_assert_leq(llabs(SPAN_SUM(duration, 's') - MS(995)), MS(1));
    cr_assert_eq(ledger.rows.losses[LOSS_WALL_NS], 0);
}

Test(time, what_a_thread_did_while_no_tick_came_is_unknown_and_counted_unless_it_did_not_move)
{
    tick_for(0, 100, "Ba Bx");
    tick_for(3100, 3200, "Bb Bx");
    ledger_close(3200);

    cr_assert_leq(llabs(SPAN_SUM(duration, '[') - MS(3000)), MS(PERIOD_MS));
    cr_assert_eq((int64_t)ledger.rows.losses[LOSS_WALL_NS], time_in(THREAD_UNKNOWN));
    cr_assert_leq(llabs(SPAN_SUM(duration, 'b') - MS(100)), MS(PERIOD_MS));
    cr_assert_eq(SPAN_SUM(duration, 'x'), MS(3200));
}

Test(time, the_run_queue_throttling_and_a_stop_are_states_of_their_own)
{
    tick_for(0, 1000, "Fa Qb Tc");
    ledger_close(1000);

    cr_assert_eq(time_in(THREAD_RUN_QUEUE), MS(1000));
    cr_assert_eq(time_in(THREAD_THROTTLED), MS(1000));
    cr_assert_eq(time_in(THREAD_STOPPED), MS(1000));
}

Test(time, ticks_that_find_more_of_the_run_queue_than_the_kernel_counts_are_held_to_its_count)
{
    for (int64_t ms = 10; ms <= 60000; ms += 10) {
        if (ms % 100 == 0 && ms > 100) /* half of the last wait */
            ledger.totals[1].queued -= MS(PERIOD_MS) / 2;
        ledger_tick(ms, ms % 100 ? "Bx" : "Fa");
        if (ms % 1000 == 0)
            ledger_commit(ms);
    }
    ledger_close(60000);

    cr_assert_leq(llabs(SPAN_SUM(duration, 'a') - MS(3000)), MS(150));
    cr_assert_eq(SPAN_SUM(duration, 0), MS(60000));
}

Test(time, a_threads_spans_end_with_it)
{
    tick_for(0, 10, "Ba Bb");
    ledger_exit(14, 2);
    ledger_tick(20, "Ba");
    ledger_close(20);

    cr_assert_eq(SPAN_SUM(duration, 'b'), MS(14));
    cr_assert_eq(ledger_thread(2)->end, MS(14));
    cr_assert_not(ledger_thread(2)->is_estimated);
}

Test(time, a_thread_on_a_task_that_is_kept_for_reuse_begins_and_ends_midway_between_ticks)
{
    tick_for(0, 100, "Ba V-");
    tick_for(100, 300, "Ba Bb");
    tick_for(300, 1000, "Ba V-");
    ledger_close(1000);

    const struct thread_event *thread = ledger_thread(2);
    cr_assert_leq(llabs(thread->start - MS(105)), MS(5));
    cr_assert_eq(thread->end, MS(305));
    cr_assert_leq(llabs(SPAN_SUM(duration, 'b') - MS(200)), MS(2));
    cr_assert(thread->is_estimated, "10 ms in doubt are over 2%% of its life");
}

Test(time, a_new_threads_wait_for_its_first_turn_counts_before_it_has_a_task)
{
    tick_for(0, 100, "Sa");
    ledger.totals[2].began = ledger_header(0, 105).time;
    tick_for(100, 200, "Sa V?");
    tick_for(200, 1000, "Sa Bb");
    ledger_close(1000);

    cr_assert_eq(SPAN_SUM(gvl_wait, 0), MS(100));
    cr_assert_eq(SPAN_SUM(gvl_blame, 'a'), MS(100));
    cr_assert_eq(ledger_thread(2)->start, MS(105));
    cr_assert_leq(llabs(SPAN_SUM(duration, 0) - MS(1000 + 895)), MS(PERIOD_MS));
}

Test(time, a_thread_that_only_probes_saw_ends_with_its_last_step)
{
    LEDGER_TAKE(probes_record, MESSAGE_PROBES_ON, 0, PROBE_SET_GVL);
    ledger_tick(10, "Ba");
    ledger_step(12, 2, GVL_ACQUIRED);
    ledger_step(15, 2, GVL_RELEASED);
    ledger_tick(2000, "Ba");
    ledger_close(3000);

    cr_assert_eq(ledger_thread(0)->end, MS(15));
    cr_assert_eq(SPAN_SUM(gvl_held, 0), MS(3));
}

Test(time, cpu_time_counts_from_when_a_task_was_found_though_its_first_tick_is_late_and_its_samples_lost)
{
    ledger.totals[1] = (struct task_totals){.began = 1, .cpu = MS(7000)};
    LEDGER_TAKE(task_record, MESSAGE_TASK_FOUND, 0, .tid = 1, .totals = ledger.totals[1]);
    LEDGER_TAKE(loss_message, MESSAGE_LOSS, 500, LOSS_SAMPLES_RING, 50);
    ledger_tick(500, "C-");
    ledger_close(500);

    cr_assert_eq(ledger.rows.processes.items[0].cpu, MS(500));
    cr_assert_eq(ledger_weight(SAMPLE_CPU, '['), MS(500));
}
