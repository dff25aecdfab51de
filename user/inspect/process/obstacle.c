#include "inspect/process/obstacle.h"

#include "inspect/elf/machine.h"
#include "inspect/host/hazards.h"

#define ADD_LAYOUT "Upgrade pf2-bpf, or add the layout as docs/rubies.md describes."

struct obstacle obstacle_to_sampling(const struct ruby_vm *vm, enum probe_set set)
{
    if (set == PROBE_SET_GVL && !vm->has_gvl)
        return (struct obstacle){"this build's GVL is not laid out as expected", ADD_LAYOUT};
    if (set == PROBE_SET_GC && !vm->objspace)
        return (struct obstacle){"its collector is not Ruby's own, or is not laid out as expected",
                                 "Run it without RUBY_GC_LIBRARY, or upgrade pf2-bpf."};
    return (struct obstacle){0};
}

struct obstacle obstacle_to_probes(const struct ruby_vm *vm, const struct probe_sites *sites, enum probe_set set)
{
    struct obstacle obstacle = obstacle_to_sampling(vm, set);
    if (obstacle.cause)
        return obstacle;
    const struct obstacle by_set[] = {
        [PROBE_SET_GVL] = {sites->no_gvl, "Sampling gives all but the count of acquisitions. For that, run an "
                                          "unstripped Ruby, 3.3 or later."},
        [PROBE_SET_GC] = {sites->no_gc, "Sampling gives the totals. For the stack of each collection, run an "
                                        "unstripped Ruby, or one built with --enable-dtrace."},
        [PROBE_SET_JOBS] = {sites->no_jobs, "Jobs that use a socket are named without it."},
    };
    _Static_assert(ARRAY_SIZE(by_set) == PROBE_SETS, "each set of probes says why a build may lack it");
    return by_set[set];
}

struct obstacle obstacle_to_watchpoints(void)
{
    struct kernel kernel = kernel_running();
    if (hazard_find(&kernel, EXPOSURE_WATCHPOINTS).hazard)
        return (struct obstacle){"on this CPU watchpoints hang a thread before Linux 6.1.55, and on 6.2 to 6.5",
                                 "Upgrade the kernel."};
    return (struct obstacle){0};
}

struct obstacle obstacle_to_spots(void)
{
    return (struct obstacle){.cause = machine_host()->watchpoints_fire_early ? "they fire before the write" : NULL};
}

struct obstacle obstacle_to_allocations(pid_t pid, const struct ruby_vm *vm, uint64_t *page_slot)
{
    if (!vm->layout.ractor_cache)
        return (struct obstacle){"--alloc needs Ruby 3.1 or later", "Upgrade Ruby. The total is counted without it."};

    /* With no count for each pool, a refill's weight is read from the new page, which is not yet there to see. */
    if (machine_host()->watchpoints_fire_early && vm->gc.pools > 1 && !vm->gc.pool_stride)
        return (struct obstacle){"--alloc does not work with Ruby 3.2 on this CPU",
                                 "Upgrade Ruby. The total is counted without it."};

    struct obstacle obstacle = obstacle_to_watchpoints();
    if (!obstacle.cause)
        obstacle = obstacle_to_sampling(vm, PROBE_SET_GC);
    if (!obstacle.cause && !(*page_slot = ruby_allocation_page_slot(pid, vm)))
        return (struct obstacle){"this build's heap is not laid out as expected", ADD_LAYOUT};
    return obstacle;
}
