// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Allocation samples, from hardware watchpoints. abi/watch.h has the terms.
 *
 * Code is as likely to cause a refill as its share of the pool's objects, but for one case: a strict loop on a small
 * heap meets the pages' first slots at the same few points after every collection. There spots take over.
 */
#include "alloc/objects.h"
#include "alloc/survivors.h"

/* The budget of a process: a hit costs it 5 us, and may take 3.5% of the time; stacks 1.5%, and mallocs 1%. */
#define TRAP_NS 5000
#define HIT_BUDGET_NS (TRAP_NS * 1000 / 35)
#define FREE_SLOT_BUDGET_NS 600
#define STACK_BUDGET_DIVISOR 67
#define MALLOC_BUDGET_DIVISOR 100
#define MOST_OVERDRAFT_NS 1200000000 /* how far ahead of the clock hits may have spent their budget */
#define DEAREST_STACK_NS 200000      /* the clock runs on while a hypervisor has taken the CPU away */

/* Objects between stacks. It doubles with each step of time that the budget is overdrawn by. */
#define SMALLEST_GAP 128
#define GAP_STEP_NS (1ULL << 27)
#define MOST_GAP_STEPS 12

#define OWNER_SILENCE_NS 200000000
#define MOST_SLOTS 2048 /* in a page */

/* The start of Ruby's struct heap_page. */
struct heap_page {
    __u16 slot_size, slots, free_slots;
    __u64 other[4];
    __u64 slot; /* its first free one; from 3.4 its first */
};

struct hit {
    const struct process *process;
    struct watch *watch;
    struct tally *tally;
    __u64 time;

    /* What it stands for. */
    __u64 pool, estimate;
    __u64 object; /* the address of the one that is being made, or 0 */
    __u32 spot, is_repeat;
};

static __always_inline __u64 room_of(__u64 pool)
{
    return ruby_bounded(pool, WATCH_POOL_ROOM);
}

static __always_inline struct pool_tally *tally_of(const struct hit *hit, __u64 pool)
{
    walk_pin(pool);
    return pool < WATCH_POOLS ? &hit->tally->pools[pool] : hit->tally->pools;
}

static __always_inline __u64 page_word_of(const struct hit *hit, __u64 pool)
{
    return hit->watch->first_word + pool * hit->process->vm.layout.cache_stride;
}

/* Ruby 3.2 has several pools and one counter. */
static __always_inline bool counts_each_pool(const struct ruby_vm *vm)
{
    return vm->gc.pools == 1 || vm->gc.pool_stride;
}

/* From 4.0 the latest objects are counted in a third word of the pool's cache, and passed on in batches. */
static __always_inline __u64 count_of(const struct hit *hit, __u64 pool)
{
    const struct ruby_vm *vm = &hit->process->vm;
    __u64 count = word_at(vm->objspace + vm->gc.allocated + pool * vm->gc.pool_stride);
    return vm->layout.cache_stride > 16 ? count + word_at(page_word_of(hit, pool) + 8) : count;
}

static __always_inline __u64 after_hit(__u64 paid_until, __u64 now)
{
    return smaller(larger(paid_until, now) + HIT_BUDGET_NS, now + MOST_OVERDRAFT_NS);
}

static __always_inline bool enter(struct hit *hit, __u32 index)
{
    hit->time = bpf_ktime_get_ns();
    hit->process = process_of(bpf_get_current_task_btf());
    hit->watch = element_of(&watches, index);
    if (!hit->watch || !hit->watch->first_word)
        return false;
    struct tally *tally = hit->tally = hit->process ? find_tally(hit->process->id) : NULL;
    if (!tally) { /* a fork that is not profiled has the same budget */
        hit->watch->paid_until = after_hit(hit->watch->paid_until, hit->time);
        return false;
    }

    /* To pay for a slice that has overstayed would take a long rest, and one slice would then stand for all of that. */
    if (hit->time <= hit->watch->slice_until)
        tally->hits_paid_until = after_hit(tally->hits_paid_until, hit->time);
    hit->watch->paid_until = larger(hit->watch->paid_until, tally->hits_paid_until);
    hit->watch->hits++;

    /* No sample may stand for what was made in a break, or for the objects that a compaction moves, which Ruby counts.
     */
    const struct ruby_vm *vm = &hit->process->vm;
    __u32 breaks = hit->watch->breaks + word_at(vm->objspace + vm->gc.count + vm->gc.compactions);
    if (tally->breaks != breaks) {
        tally->breaks = breaks;
        for (int pool = 0; pool < WATCH_POOLS; pool++)
            tally->pools[pool].sampled = 0;
    }
    return true;
}

struct page_search {
    const struct watch *watch;
    __u64 page, index;
};

static long page_step(__u32 index, struct page_search *search)
{
    if (search->watch->pages[ruby_bounded(index, WATCH_PAGES)] != search->page)
        return 0;
    search->index = index;
    return 1;
}

/* Lists the page of this slot, if the list is this process's. Returns whether spots are drawn from it. */
static __always_inline bool list_page(const struct hit *hit, __u64 slot, __u64 collections)
{
    struct watch *watch = hit->watch;
    if (watch->owner != hit->process->id) {
        if (watch->owner && (__s64)(hit->time - watch->owner_seen) < OWNER_SILENCE_NS)
            return false;
        watch->owner = hit->process->id;
        watch->page_count = watch->drawn_pages = 0;
        watch->first_collection = collections;
    }
    watch->owner_seen = hit->time;
    watch->collections = collections;

    __u64 count = watch->page_count;
    struct page_search search = {watch, slot & -(__u64)watch->page_size, WATCH_PAGES};
    if (!slot || (count >= WATCH_PAGES && !watch->drawn_pages))
        return false;
    bpf_loop(smaller(count, WATCH_PAGES), page_step, &search, 0);
    if (search.index == WATCH_PAGES && count < WATCH_PAGES) {
        watch->pages[ruby_bounded(count, WATCH_PAGES)] = search.page;
        watch->page_count = count + 1;
    }
    return search.index < watch->drawn_pages;
}

struct free_list {
    __u64 slot, length;
};

static long free_list_step(__u32 index, struct free_list *list)
{
    list->length = index;
    if (!list->slot)
        return 1;
    list->slot = word_at(list->slot + 8);
    return 0;
}

/* For Ruby 3.2. A collection has taken the page away, and put back the slots that were not used. */
static __always_inline void take_off_unused(const struct hit *hit, struct pool_tally *tally)
{
    struct free_list list = {.slot = word_at(tally->page + __builtin_offsetof(struct heap_page, slot))};
    bpf_loop(smaller(tally->objects, MOST_SLOTS) + 1, free_list_step, &list, 0);
    tally->count = tally->objects -= list.length;
    tally->page = 0;
    hit->tally->hits_paid_until += list.length * FREE_SLOT_BUDGET_NS;
}

/* A refill stands for the objects of the page before. If that one went unseen, the last of its kind stands in. */
static __always_inline void weigh_refill(struct hit *hit, __u64 address)
{
    const struct ruby_vm *vm = &hit->process->vm;
    struct pool_tally *tally = tally_of(hit, hit->pool);
    struct heap_page page;
    __u64 page_address = word_at(address);
    bool was_seen = tally->time >= hit->watch->watched_since[room_of(hit->pool)];
    if (!page_address && !counts_each_pool(vm) && was_seen && tally->page)
        take_off_unused(hit, tally);
    if (!page_address || bpf_probe_read_user(&page, sizeof(page), (const void *)page_address))
        return;

    __u64 objects = tally->objects, collections = word_at(vm->objspace + vm->gc.count);
    if (counts_each_pool(vm)) {
        __u64 count = count_of(hit, hit->pool);
        objects = smaller(objects, count - tally->count);
        tally->count = count;
    } else if (!was_seen && collections != tally->collections) {
        objects = tally->count;
    }
    tally->objects = page.free_slots ?: page.slots; /* arm64 stops before the write, and so shows the spent page */
    tally->page = page_address;
    tally->time = hit->time;
    tally->collections = collections;

    hit->object = word_at(page_address + vm->heap.page_free_list);
    __u64 scale = hit->time > hit->watch->slice_until ? WATCH_UNIT : hit->watch->scale[room_of(hit->pool)];
    hit->estimate = objects * scale / WATCH_UNIT;
    hit->watch->objects[room_of(hit->pool)] += hit->estimate;
    if (list_page(hit, page.slot, collections))
        hit->estimate -= hit->estimate * hit->watch->spot_part[room_of(hit->pool)] / WATCH_UNIT;
}

/* The first word of a free slot is 0, and a new object's is not. False for any other write to the spot. */
static __always_inline bool weigh_spot(struct hit *hit, __u64 address)
{
    struct watch *watch = hit->watch;
    __u64 index = 0;
    for (int i = 1; i < WATCHPOINTS; i++)
        index = watch->spots[i].address == address ? i : index;
    struct spot *spot = &watch->spots[ruby_bounded(index, WATCHPOINTS)];
    if (spot->address != address || watch->owner != hit->process->id || hit->time > watch->slice_until)
        return false;
    bool was_taken = spot->is_taken;
    spot->is_taken = word_at(address) != 0;
    if (was_taken || !spot->is_taken)
        return false;

    /* Pages move between pools, so the spot may lie inside a larger slot by now. */
    __u64 offset = address & (watch->page_size - 1), page = word_at(address - offset);
    __u64 multiple = (__u16)word_at(page) / SMALLEST_SLOT;
    if (!multiple || offset / SMALLEST_SLOT % multiple)
        return false;
    hit->pool = (multiple > 1) + (multiple > 2) + (multiple > 4) + (multiple > 8);
    if (word_at(page_word_of(hit, hit->pool)) != page)
        return false;
    watch->spot_hits[room_of(hit->pool)] += spot->pool == hit->pool; /* others reach only some of its slots */
    hit->object = address;
    hit->spot = index + 1;
    hit->is_repeat = spot->was_hit;
    spot->was_hit = true;
    hit->estimate = (__u64)spot->weight * watch->spot_part[room_of(hit->pool)] / WATCH_UNIT;
    return true;
}

static __always_inline __u64 gap_of(const struct hit *hit)
{
    __u64 overdraft = larger(hit->tally->stacks_paid_until, hit->time) - hit->time;
    __u64 gap = (__u64)SMALLEST_GAP << smaller(overdraft / GAP_STEP_NS, MOST_GAP_STEPS);
    return gap + gap * (overdraft % GAP_STEP_NS) / GAP_STEP_NS;
}

/* Once the pool's hits come to about a gap, returns what a stack is to stand for; else 0. */
static __always_inline __u64 value_of(const struct hit *hit)
{
    __u64 counter = counts_each_pool(&hit->process->vm) ? hit->pool : 0;
    struct pool_tally *tally = tally_of(hit, hit->pool), *counted = tally_of(hit, counter);
    if (!counted->sampled) {
        counted->sampled = count_of(hit, counter);
        tally->owed = 0;
        return 0;
    }
    tally->owed += hit->estimate;
    if (!hit->estimate || tally->owed < gap_of(hit) * tally->fraction / WATCH_UNIT)
        return 0;

    __u64 count = larger(count_of(hit, counter), counted->sampled);
    union allocation_value value = {.counter = counter,
                                    .spot = hit->spot,
                                    .is_repeat = hit->is_repeat,
                                    .estimate = smaller(tally->owed, MOST_ESTIMATED),
                                    .counted = smaller(count - counted->sampled, MOST_COUNTED)};
    counted->sampled = count;
    tally->owed = 0;
    tally->fraction = WATCH_UNIT / 2 + bpf_get_prandom_u32() % WATCH_UNIT;
    return value.word;
}

/* Returns by how much the count has risen. */
static __always_inline __s64 read_mallocs(struct tally *tally, const struct ruby_vm *vm, __u64 now)
{
    __u64 before = tally->malloced;
    tally->malloced = word_at(vm->objspace + vm->heap.malloc_count);
    tally->malloced_at = now;
    return (__s64)(tally->malloced - before);
}

static __always_inline void note_object(const struct hit *hit)
{
    struct tally *tally = hit->tally;
    tally->object = (union sampled_object){.serial = tally->object.serial + 1,
                                           .slot_size = SMALLEST_SLOT << room_of(hit->pool),
                                           .are_mallocs_watched = hit->watch->mallocs_since != 0};
    tally->object_address = hit->object;
    tally->object_sweeps = sweeps_of(&hit->process->vm);
}

/* Global, so that the verifier goes through the walkers once, and not for each way through here. */
__noinline __u64 weigh_hit(__u32 index, __u64 address)
{
    struct hit hit = {0};
    if (!enter(&hit, index))
        return 0;

    hit.pool = (address - hit.watch->first_word) / hit.process->vm.layout.cache_stride;
    bool is_refill = hit.pool < WATCH_POOLS;
    if (is_refill)
        weigh_refill(&hit, address);
    __u64 value = is_refill || weigh_spot(&hit, address) ? value_of(&hit) : 0;
    if (value)
        note_object(&hit);
    if (hit.tally->malloced_at < hit.watch->mallocs_since)
        read_mallocs(hit.tally, &hit.process->vm, hit.time);
    hit.watch->cost += TRAP_NS + bpf_ktime_get_ns() - hit.time;
    return value;
}

SEC("perf_event")
int on_refill(struct bpf_perf_event_data *context)
{
    __u32 index = watch_index_of(context);
    describe_object(context->addr);
    __u64 value = weigh_hit(index, context->addr);
    const struct process *process = value ? process_of(bpf_get_current_task_btf()) : NULL;
    struct tally *tally = process ? find_tally(process->id) : NULL;
    struct watch *watch = element_of(&watches, index);
    if (!tally || !watch)
        return 0;

    __u64 began = bpf_ktime_get_ns();
    tally->object.is_followed = settings.follows_objects && follow_object(tally->object_address, tally->object.serial);
    probe_send_stack(process, SOURCE_ALLOC, value, tally->object.word, COUNTER_LOST_ALLOC_SAMPLES);
    __u64 cost = bpf_ktime_get_ns() - began;
    tally->stacks_paid_until =
        larger(tally->stacks_paid_until, began) + smaller(cost, DEAREST_STACK_NS) * STACK_BUDGET_DIVISOR;
    watch->cost += cost;
    return 0;
}

/* Ruby counts the bytes that it gets from malloc. A sample of objects would miss the few that make that count leap. */
SEC("perf_event")
int on_malloc(struct bpf_perf_event_data *context)
{
    __u64 now = bpf_ktime_get_ns();
    const struct process *process = process_of(bpf_get_current_task_btf());
    struct tally *tally = process ? find_tally(process->id) : NULL;
    struct watch *watch = element_of(&watches, watch_index_of(context));
    if (!watch)
        return 0;
    if (tally) {
        bool is_known = watch->mallocs_since && tally->malloced_at >= watch->mallocs_since;
        __s64 bytes = read_mallocs(tally, &process->vm, now);
        if (is_known && bytes >= LARGE_BUFFER && bytes < LARGEST_BUFFER)
            probe_send_stack(process, SOURCE_LARGE_BUFFER, bytes, 0, COUNTER_LOST_ALLOC_SAMPLES);
    }
    __u64 cost = TRAP_NS + smaller(bpf_ktime_get_ns() - now, DEAREST_STACK_NS);
    watch->mallocs_paid_until = larger(watch->mallocs_paid_until, now) + cost * MALLOC_BUDGET_DIVISOR;
    return 0;
}

/* On a word that Ruby zeroes between marking and sweeping, among other writes. */
SEC("perf_event")
int on_sweep(struct bpf_perf_event_data *context)
{
    if (word_at(context->addr))
        return 0;
    describe_object(context->addr);
    judge_survivors();
    return 0;
}

/* On the count of compactions, which rises while the slots that objects have left still say where they went. */
SEC("perf_event")
int on_compaction(struct bpf_perf_event_data *context)
{
    (void)context;
    move_survivors();
    return 0;
}
