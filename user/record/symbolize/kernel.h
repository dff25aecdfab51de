/* Names kernel addresses. For one thread. */
#pragma once

#include "record/symbolize/frame_vec.h"

struct kernel_names;

/* `find` gives "symbol", "symbol [module]" or, if there is none, "0x...". NULL where the kernel hides its addresses. */
struct kernel_lookup {
    bool (*find)(void *context, uint64_t address, const char **name);
    void *context;
};

/* The kernel cuts stacks at `deepest` frames. NULL when out of memory. */
struct kernel_names *kernel_names_new(struct kernel_lookup lookup, size_t deepest);
void kernel_names_free(struct kernel_names *names);

/*
 * Appends the frames of a stack that is given leaf first, root first; they are good until the next call. If the task
 * was off its CPU, the scheduler's frames and those of an interrupt that preempted it are left out: they are not its
 * own doing. Where the kernel hides its addresses, one frame, [kernel], stands for all.
 * Returns 0; 1 for a stack that may have been cut, which then begins with [truncated]; or -ENOMEM.
 */
int kernel_add_frames(struct kernel_names *names, const uint64_t *addresses, size_t count, bool is_off_cpu,
                      struct frame_vec *out);
