#include <criterion/criterion.h>

#include "record/sources/table.h"

static enum loss_kind loss_of_stack(enum stack_source source)
{
    static struct stack_record record = {.header.kind = RECORD_STACK};
    record.source = source;
    return sources_queue_loss(&record.header);
}

Test(sources, what_the_queue_drops_counts_against_the_source_that_sent_it)
{
    cr_expect_eq(loss_of_stack(SOURCE_TIMER), LOSS_SAMPLES_QUEUE);
    cr_expect_eq(loss_of_stack(SOURCE_TICK), LOSS_TICKS);
    cr_expect_eq(loss_of_stack(SOURCE_ALLOC), LOSS_ALLOC_SAMPLES);
    for (enum stack_source source = SOURCE_GVL_WAIT; source <= SOURCE_GC_END; source++)
        cr_expect_eq(loss_of_stack(source), LOSS_PROBE_EVENTS);

    enum record_kind of_ticks[] = {RECORD_TICK_BEGIN, RECORD_LOCK, RECORD_TASK, RECORD_TICK_END};
    for (size_t i = 0; i < ARRAY_SIZE(of_ticks); i++)
        cr_expect_eq(sources_queue_loss(&(struct record_header){.kind = of_ticks[i]}), LOSS_TICKS);
    cr_expect_eq(sources_queue_loss(&(struct record_header){.kind = RECORD_GVL}), LOSS_PROBE_EVENTS);
}

Test(sources, each_counter_of_bpf_is_a_sources_or_tells_of_processes)
{
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        bool is_of_processes = counter == COUNTER_LOST_PROCESSES || counter == COUNTER_LOST_LIFECYCLE;
        cr_expect_eq(sources_ring_loss(counter) == LOSS_PROCESSES, is_of_processes, "counter %d", counter);
    }
    cr_expect_eq(sources_ring_loss(COUNTER_LOST_SAMPLES), LOSS_SAMPLES_RING);
}

Test(sources, each_set_of_probes_belongs_to_one_source)
{
    unsigned owners[PROBE_SETS] = {0};
    sources_each(source) {
        if (source->uprobes)
            owners[source->uprobes->set]++;
    }
    for (int set = 0; set < PROBE_SETS; set++)
        cr_expect_eq(owners[set], 1, "set %d", set);
}

Test(sources, uprobes_are_wanted_unless_no_figure_needs_them)
{
    cr_expect(sources_want_uprobes(&(struct session_options){0}));
    cr_expect(sources_want_uprobes(&(struct session_options){.mode = MODE_CPU}));
    cr_expect(sources_want_uprobes(&(struct session_options){.no_gc = true}));
    cr_expect(sources_want_uprobes(&(struct session_options){.mode = MODE_CPU, .no_gc = true}));
    cr_expect_not(
        sources_want_uprobes(&(struct session_options){.mode = MODE_CPU, .no_gc = true, .no_requests = true}));
    cr_expect_not(sources_want_uprobes(&(struct session_options){.probes = PROBES_NEVER, .alloc = true}));
}
