/*
 * Makes GC cycles from the collector's counters, which come with every sample, tick and probe. Counts and CPU time are
 * Ruby's own. Samples give what it does not keep (all the time before 3.1, the split into phases before 3.3) and the
 * stack that set a cycle off; probes give that stack, the start and the first pause exactly.
 */
#pragma once

#include "record/account/process/process.h"

struct gc_state {
    struct gc_reading last;
    int64_t last_time;
    uint64_t allocated_before, allocated;
    int64_t live; /* objects, or FIGURE_UNKNOWN */

    struct gc_event cycle;
    bool is_open, is_one_pause;
    int64_t counted_mark, counted_sweep; /* by Ruby's clocks, in this cycle */
    uint32_t mark_samples, sweep_samples;
    double samples_within, samples_beside; /* of late, while the collector ran: its own, and other threads' */
    int64_t earliest_start, probed_start, pause_start, off_cpu;
    uint32_t cycles_without_time;

    /* For a Ruby that keeps one total: the samples that split it, and what has been split so far. */
    uint64_t all_mark_samples, all_samples;
    int64_t all_mark, all_cpu;

    struct gc_event trigger;  /* a probe has seen this call, and the count has yet to rise */
    struct sample_event owed; /* time for the next cycle whose stack is seen, and the last such stack */
    bool is_probed;
    uint32_t exact_cycles, sampled_cycles;
};

/* Begins to count from a reading. */
void gc_init(struct gc_state *gc, const struct gc_reading *reading, int64_t time);

void gc_read(struct books *books, struct account_process *process, struct gc_state *gc,
             const struct gc_reading *reading, int64_t time);

/* Returns 0 or -ENOMEM, as does gc_flush. */
int gc_take_stack(struct books *books, struct account_process *process, struct gc_state *gc,
                  struct account_thread *thread, const struct stack_record *record);

/* Stores the cycle in hand, unless it is under way and more is to come. */
int gc_flush(struct books *books, struct account_process *process, struct gc_state *gc, int64_t time, bool is_final);

void gc_carry_over(struct gc_state *gc, int64_t time);
enum figure_method gc_method(const struct books *books, const struct account_process *process,
                             const struct gc_state *gc);
