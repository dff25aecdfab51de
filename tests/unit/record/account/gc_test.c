#include <criterion/criterion.h>

#include "abi/ruby.h"
#include "record/account/ledger.h"

#define MARKING (RUBY_GC_RUNNING | RUBY_GC_MARKING)
#define SWEEPING (RUBY_GC_RUNNING | RUBY_GC_SWEEPING)

TestSuite(account_gc, .fini = ledger_release);

static void count_cycles(int minor, int major, int64_t mark_ms, int64_t sweep_ms)
{
    ledger.gc.count += minor + major;
    ledger.gc.major += major;
    ledger.gc.mark_time += MS(mark_ms);
    ledger.gc.sweep_time += MS(sweep_ms);
}

static void sample_in(uint8_t gc_flags, int64_t ms, char frame)
{
    ledger.gc.flags = gc_flags;
    ledger_sample(ms, 1, frame);
}

static struct gc_event totals(void)
{
    struct gc_event sum = {0};
    vec_each(cycle, &ledger.rows.cycles) {
        sum.minor += cycle->minor;
        sum.major += cycle->major;
        sum.cpu += cycle->cpu;
        sum.mark += cycle->mark;
        sum.sweep += cycle->sweep;
    }
    return sum;
}

Test(account_gc, cycles_that_no_sample_saw_are_counted_with_rubys_own_times)
{
    ledger_open();
    count_cycles(3, 1, 6, 2);
    ledger_tick(10, "Ha");
    count_cycles(2, 0, 1, 1);
    ledger_tick(20, "Ha");
    ledger_close(30);

    struct gc_event sum = totals();
    cr_assert(sum.minor == 5 && sum.major == 1);
    cr_assert(sum.mark == MS(7) && sum.sweep == MS(3) && sum.cpu == MS(10));
    cr_assert_eq(ledger_weight(SAMPLE_GC, '['), MS(10), "no stack was seen, so none may be blamed");
}

Test(account_gc, a_cycle_is_not_taken_for_minor_before_ruby_has_said_which_it_is)
{
    ledger_open();
    ledger.gc.count++;
    ledger.gc.is_unsorted = true;
    ledger_tick(10, "Ha");
    ledger.gc.major++;
    ledger.gc.is_unsorted = false;
    ledger_tick(20, "Ha");
    ledger_close(30);

    cr_assert(totals().minor == 0 && totals().major == 1);
}

Test(account_gc, a_sample_in_a_cycle_ends_in_the_phase_and_gives_the_trigger)
{
    ledger_open();
    count_cycles(1, 0, 0, 0);
    sample_in(MARKING, 10, 't');
    count_cycles(0, 0, 12, 0);
    sample_in(RUBY_GC_SWEEPING, 20, 'u'); /* between two lazy steps */
    count_cycles(0, 0, 0, 3);
    sample_in(0, 30, 'u');
    ledger_close(40);

    cr_assert_eq(ledger_weight(SAMPLE_CPU, '('), MS(PERIOD_MS));
    cr_assert_eq(ledger_weight(SAMPLE_CPU, 'u'), MS(2 * PERIOD_MS));
    cr_assert_eq(ledger.rows.cycles.count, 1);
    cr_assert_eq(ledger_weight(SAMPLE_GC, 't'), MS(15));
}

Test(account_gc, samples_give_the_time_where_ruby_keeps_none)
{
    ledger_open_with((struct ruby_traits){"2.7.0", .has_gvl = true, .has_gc = true});
    count_cycles(0, 1, 0, 0);
    sample_in(MARKING, 10, 't');
    sample_in(MARKING, 20, 't');
    sample_in(SWEEPING, 30, 't');
    sample_in(0, 40, 't');
    ledger_close(50);

    cr_assert(totals().mark == MS(2 * PERIOD_MS) && totals().sweep == MS(PERIOD_MS));
    cr_assert_eq(ledger.rows.processes.items[0].allocated_objects, FIGURE_UNKNOWN);
}

Test(account_gc, cpu_time_of_threads_that_run_beside_the_collector_is_taken_out)
{
    ledger_open();
    count_cycles(0, 1, 0, 0);
    for (int64_t ms = 10; ms <= 1000; ms += PERIOD_MS) {
        sample_in(MARKING, ms, 't');
        ledger_take_stack(ledger_stack(ms, SOURCE_TIMER, 2, 'f', 0));
    }
    count_cycles(0, 0, 2000, 0);
    sample_in(0, 1010, 't');
    ledger_close(1020);

    cr_assert(llabs(totals().cpu - MS(1000)) < MS(10) && totals().mark == totals().cpu);
    cr_assert_lt(ledger.rows.cycles.items[0].pause, MS(1010));
}

Test(account_gc, a_minor_cycle_has_no_reason_to_be_major_though_ruby_gives_one)
{
    ledger_open();
    ledger.gc.info = 0x101; /* newobj and nofree, as with GC.config(rgengc_allow_full_mark: false) */
    count_cycles(1, 0, 0, 0);
    sample_in(MARKING, 10, 't');
    sample_in(MARKING, 40, 't');
    count_cycles(0, 0, 5, 0);
    sample_in(0, 50, 't');
    ledger_close(60);

    const struct gc_event *cycle = ledger.rows.cycles.items;
    cr_assert_null(cycle->major_by);
    cr_assert_eq(cycle->longest_pause, MS(30), "a minor cycle marks in one pause");
}

Test(account_gc, probes_give_the_start_the_pause_and_the_stack)
{
    ledger_open();
    LEDGER_TAKE(probes_record, MESSAGE_PROBES_ON, 0, PROBE_SET_GC);
    ledger_take_stack(ledger_stack(12, SOURCE_GC_BEGIN, 1, 'p', SEEN_OWNS_GVL));
    count_cycles(0, 1, 3, 1);
    ledger_take_stack(ledger_stack(18, SOURCE_GC_END, 1, 'q', SEEN_OWNS_GVL));
    ledger_close(30);

    const struct gc_event *cycle = ledger.rows.cycles.items;
    cr_assert_eq(ledger.rows.cycles.count, 1);
    cr_assert(cycle->is_exact && cycle->start == MS(12) && cycle->end == MS(18));
    cr_assert(cycle->cpu == MS(4) && cycle->pause == MS(6) && cycle->longest_pause == MS(6));
    cr_assert_eq(ledger_frame(cycle->stack), 'p');
    cr_assert_eq(ledger.rows.processes.items[0].gc_method, METHOD_PROBES);
}

Test(account_gc, probes_count_though_their_task_was_taken_for_ended)
{
    ledger_open();
    LEDGER_TAKE(probes_record, MESSAGE_PROBES_ON, 0, PROBE_SET_GC);
    LEDGER_TAKE(task_record, RECORD_THREAD_EXIT, 10, .tid = 2);
    ledger_take_stack(ledger_stack(12, SOURCE_GC_BEGIN, 2, 'p', SEEN_OWNS_GVL));
    count_cycles(1, 0, 3, 1);
    ledger_take_stack(ledger_stack(18, SOURCE_GC_END, 2, 'q', SEEN_OWNS_GVL));
    ledger_tick(20, "Ha");
    ledger_close(30);

    cr_assert_eq(totals().minor, 1);
    cr_assert_eq(ledger.rows.processes.items[0].gc_method, METHOD_PROBES);
}

Test(account_gc, a_probe_that_fires_for_nothing_makes_no_cycle)
{
    ledger_open();
    ledger_take_stack(ledger_stack(12, SOURCE_GC_BEGIN, 1, 'p', SEEN_OWNS_GVL));
    ledger_take_stack(ledger_stack(13, SOURCE_GC_END, 1, 'p', SEEN_OWNS_GVL));
    count_cycles(1, 0, 1, 0);
    ledger_tick(50, "Ha");
    ledger_close(60);

    cr_assert_eq(ledger.rows.cycles.count, 1);
    cr_assert(!ledger.rows.cycles.items[0].is_exact && !ledger.rows.cycles.items[0].stack);
}

Test(account_gc, counters_that_leap_or_fall_are_passed_over)
{
    ledger_open();
    struct gc_reading sound = ledger.gc;
    ledger.gc.count = INT64_MAX;
    ledger_sample(10, 1, 'a');
    ledger.gc.count = 1;
    ledger_sample(20, 1, 'a');
    ledger.gc = sound;
    ledger.gc.mark_time = INT64_MAX;
    ledger_sample(30, 1, 'a');
    ledger.gc = sound;
    count_cycles(1, 0, 2, 0);
    ledger_sample(40, 1, 'a');
    ledger_close(50);

    cr_assert(totals().minor == 1 && totals().cpu == MS(2));
}

Test(account_gc, a_cycle_that_spans_two_recordings_is_counted_in_the_first_and_timed_in_both)
{
    ledger_open();
    count_cycles(1, 0, 5, 0);
    sample_in(SWEEPING, 10, 't');
    ledger_rotate(15);
    cr_assert(totals().minor == 1 && totals().cpu == MS(5));

    count_cycles(0, 0, 0, 4);
    sample_in(0, 20, 't');
    ledger_close(30);
    cr_assert(totals().minor == 0 && totals().cpu == MS(4));
}
