/* Makes one stack of named frames from a sample's Ruby, native and kernel stacks. For one thread. */
#pragma once

#include "inspect/process/code_map.h"
#include "record/symbolize/kernel.h"
#include "record/symbolize/ruby_frame.h"

struct stack_input {
    struct ruby_stack ruby; /* may be empty */
    struct frame *gc;       /* NULL, or the frame to put below the last Ruby frame */

    const struct code_map *code_map; /* may be NULL for a probe's stack. It also says if the process has a JIT */
    const uint64_t *native;          /* as native_walk gives them */
    size_t native_count;
    uint32_t native_flags;

    /* The native stack is cut where it meets code that changed under its map. */
    const struct code_change_vec *changes; /* may be NULL */
    pid_t pid;
    int64_t time;

    const uint64_t *kernel; /* leaf first */
    size_t kernel_count;
    bool is_off_cpu; /* the kernel stack is that of a task that was switched out, as the tick sees it */
};

struct stack_output {
    struct frame **frames; /* root first; good until the next call */
    size_t count;
    uint32_t flags; /* 0 or STACK_NATIVE_INCOMPLETE */
};

struct stack_builder;

/* NULL when out of memory. A builder serves the code maps of one module cache. */
struct stack_builder *stack_builder_new(struct kernel_lookup kernel);
void stack_builder_free(struct stack_builder *builder);

/* Returns 0 or -ENOMEM. */
int stack_build(struct stack_builder *builder, const struct stack_input *input, struct stack_output *output);
