/* What the parts of the account write to: the recording, and the names that its stacks are made of. */
#pragma once

#include "base/clock.h"
#include "base/containers/map.h"
#include "record/account/process/messages.h"
#include "record/symbolize/ruby_names.h"
#include "record/symbolize/stack.h"
#include "store/sqlite/writer.h"

struct known_stack {
    uint32_t id, flags;
    bool is_known;
    uint32_t resource; /* that its thread is blocked on, or 0 */
};

struct recent_stack {
    uint64_t key;
    struct known_stack stack;
};

struct books {
    struct recording_event recording;
    struct store_writer *writer;
    struct ruby_names *names;
    struct stack_builder *builder;
    const struct code_change_vec *changes;
    struct map code_maps;
    struct frame gc_frames[3];
    uint32_t thread_count, request_count;

    int64_t tick_period;   /* at present */
    double steal;          /* wall time on a CPU for each unit of CPU time: over 1 where a hypervisor takes some */
    bool has_lost_samples; /* since the last commit */
    struct recent_stack recent[1024];
};

/* Returns 0 or -ENOMEM. Release them in either case. */
int books_init(struct books *books, struct name_table sent_names, struct kernel_lookup kernel);
void books_release(struct books *books);

/* How the thread of a record runs, if it does: with the GVL, without it, or in the collector. */
enum thread_state books_running_state(const struct ruby_traits *traits, const struct stack_record *record);

int books_stack(struct books *books, pid_t pid, const struct ruby_traits *traits, const struct stack_record *record,
                struct known_stack *stack);
int books_ruby_stack(struct books *books, const struct stack_record *record, struct known_stack *stack);

/* The stack of an amount that no sample stands behind: one frame, such as [unknown]. */
struct known_stack books_placeholder(struct books *books, const char *name);

/* Brings a stack of the last recording into the present one. */
void books_carry_stack(struct books *books, const struct store_writer *from, struct known_stack *stack);
