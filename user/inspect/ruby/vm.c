#include "inspect/ruby/vm.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/ruby/live.h"
#include "inspect/ruby/slot.h"

#define MAX_STACK_WORDS (UINT64_C(1) << 28)
#define MAX_HIDDEN_VARIABLES 16
#define FIRST_FIBER_SLOTS 32
#define BOOT_DEPTH 16

struct data {
    const struct memory *memory;
    uint64_t start, *words;
    size_t count;
};

static uint64_t main_thread_of(struct ruby_live *live)
{
    return ruby_live_word(live, live->vm->address + live->vm->layout.vm_main_thread);
}

static bool find_vm(struct ruby_live *live, const struct data *data)
{
    const struct ruby_layout *layout = &live->vm->layout;
    for (size_t i = 0; i < data->count; i++) {
        live->vm->address = data->words[i];
        uint64_t thread = ruby_live_may_point(data->words[i]) ? main_thread_of(live) : 0;
        if (ruby_live_may_point(thread) && ruby_live_word(live, thread + layout->thread_vm) == data->words[i] &&
            ruby_live_word(live, ruby_live_word(live, thread + layout->thread_ec) + layout->ec_thread) == thread)
            return true;
    }
    return false;
}

static bool id_is(struct ruby_live *live, uint64_t id, const char *name)
{
    return ruby_id_name(&live->reader, id) == 0 && ruby_live_string_is(live, live->object.word, name);
}

static bool find_ids(struct ruby_live *live, const struct data *data)
{
    for (size_t i = 0; i < data->count; i++) {
        live->vm->ids = data->start + i * 8;
        if (ruby_live_may_point(data->words[i]) && ruby_array_element(&live->reader, data->words[i], 0) == 0 &&
            id_is(live, '+', "+") && id_is(live, '-', "-"))
            return true;
    }
    return false;
}

/* Lists the IDs of a class's first instance variables. */
static size_t variable_ids(struct ruby_live *live, uint64_t klass, uint64_t ids[MAX_HIDDEN_VARIABLES])
{
    struct ruby_object_scratch *object = &live->object;
    if (ruby_read_object(&live->reader, klass))
        return 0;

    object->cursor = object->slot[0] >> 32;
    long limit = live->vm->shapes ? MAX_HIDDEN_VARIABLES : ruby_variable_table(&live->reader);
    size_t count = 0;
    object->wanted = ~0ULL;
    while ((long)count < MIN(limit, MAX_HIDDEN_VARIABLES) && ruby_variable_step(0, &live->reader) == 0)
        ids[count++] = object->entry[1];
    return count;
}

static uint64_t variable_of(struct ruby_live *live, uint64_t klass, uint64_t id)
{
    bool found = ruby_read_object(&live->reader, klass) == 0 && ruby_class_property(&live->reader, 0, id) == 0;
    return found ? live->object.word : 0;
}

/* Up to 3.2 a class's name, and a singleton class's object, are variables. RubyVM shows under which IDs. */
static void find_hidden_ids(struct ruby_live *live, uint64_t klass)
{
    uint64_t ids[MAX_HIDDEN_VARIABLES], singleton = ruby_live_word(live, klass + 8);
    for (size_t i = variable_ids(live, klass, ids); i-- > 0;) {
        if (ruby_live_string_is(live, variable_of(live, klass, ids[i]), "RubyVM"))
            live->vm->class_path_id = ids[i];
    }
    for (size_t i = variable_ids(live, singleton, ids); i-- > 0;) {
        if (variable_of(live, singleton, ids[i]) == klass)
            live->vm->attached_id = ids[i];
    }
}

static bool class_is(struct ruby_live *live, uint64_t klass, const char *name, bool is_singleton)
{
    return ruby_class_name(&live->reader, klass) == 0 && live->object.is_singleton == is_singleton &&
           ruby_live_string_is(live, live->object.word, name);
}

static bool check_classes(struct ruby_live *live)
{
    struct ruby_vm *vm = live->vm;
    uint64_t klass = ruby_live_word(live, ruby_live_word(live, vm->address) + 8);
    if (vm->layout.vm_shapes)
        vm->shapes = ruby_live_word(live, vm->address + vm->layout.vm_shapes);
    if (!vm->layout.class_path)
        find_hidden_ids(live, klass);
    return class_is(live, klass, "RubyVM", false) && class_is(live, ruby_live_word(live, klass + 8), "RubyVM", true);
}

static bool read_main_ec(struct ruby_live *live, uint64_t ec[RUBY_EC_CFP + 1])
{
    uint64_t address = ruby_live_word(live, main_thread_of(live) + live->vm->layout.thread_ec);
    return ruby_read(&live->reader, ec, (RUBY_EC_CFP + 1) * sizeof(*ec), address) == 0;
}

/* A stack is a whole number of frames, of which the first is a dummy that never changes. */
static bool check_stack(struct ruby_live *live)
{
    const struct ruby_layout *layout = &live->vm->layout;
    uint64_t ec[RUBY_EC_CFP + 1];
    if (!read_main_ec(live, ec))
        return false;

    uint64_t end = ec[RUBY_EC_STACK] + ec[RUBY_EC_STACK_SIZE] * 8;
    uint64_t ep = ruby_live_word(live, end - layout->frame_size + RUBY_CFP_EP * sizeof(uint64_t));
    return ec[RUBY_EC_STACK_SIZE] < MAX_STACK_WORDS && (end - ec[RUBY_EC_CFP]) % layout->frame_size == 0 &&
           (ruby_live_word(live, ep) & RUBY_MAGIC_MASK) == RUBY_MAGIC_DUMMY;
}

static bool runs_code(struct ruby_live *live)
{
    uint64_t ec[RUBY_EC_CFP + 1];
    return read_main_ec(live, ec) &&
           ec[RUBY_EC_STACK] + ec[RUBY_EC_STACK_SIZE] * 8 - ec[RUBY_EC_CFP] > live->vm->layout.frame_size;
}

/* A list may change between our two reads, but not every time. */
static bool is_list_head(struct ruby_live *live, uint64_t head)
{
    for (int attempt = 0; attempt < 32; attempt++) {
        if (ruby_live_word(live, ruby_live_word(live, head) + 8) == head)
            return true;
    }
    return false;
}

static bool check_gvl(struct ruby_live *live)
{
    struct ruby_vm *vm = live->vm;
    const struct ruby_layout *layout = &vm->layout;
    vm->main_ractor = layout->vm_ractors ? ruby_live_word(live, vm->address + layout->vm_main_ractor) : vm->address;

    uint64_t owner = ruby_live_word(live, vm->main_ractor + layout->ractor_owner);
    return (!layout->vm_ractors ||
            ruby_live_word(live, vm->address + layout->vm_ractors) == vm->main_ractor + layout->ractor_node) &&
           (!owner || ruby_live_word(live, owner + layout->thread_vm) == vm->address) &&
           is_list_head(live, vm->main_ractor + layout->ractor_threads) &&
           is_list_head(live, vm->main_ractor + layout->ractor_queue);
}

static bool check_thread_names(struct ruby_live *live)
{
    uint64_t name = ruby_live_word(live, main_thread_of(live) + live->vm->layout.thread_name);
    return name == live->vm->layout.nil || ruby_find_string(&live->reader, name) == 0;
}

static void find_collector(struct ruby_live *live, const struct ruby_search *search, struct gc_reading *gc)
{
    struct ruby_vm *vm = live->vm;
    const struct ruby_build *build = &search->build;
    const struct ruby_gc_layout *known = ruby_gc_layout_of(build->version);
    *gc = (struct gc_reading){0};
    if (!known || search->has_other_collector || (!known->count && !build->gc_count))
        return;

    vm->gc = *known;
    vm->heap = ruby_heap_layout_of(build->version);
    vm->gc.flags = build->gc_flags ?: known->flags;
    vm->gc.count = build->gc_count ?: known->count;
    if (vm->gc.flags != known->flags || (known->pool_stride && vm->gc.count != known->count))
        vm->gc.allocated = 0; /* the pools lie before the count, so they have changed too */
    vm->objspace = ruby_live_word(live, vm->address + (build->vm_objspace ?: vm->layout.vm_objspace));

    struct ruby_gc_scratch scratch = {0};
    for (int attempt = 0; attempt < 3 && !gc->is_valid; attempt++)
        ruby_read_gc(&live->reader, &scratch, gc);
    ruby_read_allocated(&live->reader, &scratch, gc);
    if (!gc->is_valid)
        vm->objspace = 0;
}

static int try_layout(struct ruby_live *live, const struct ruby_search *search, const struct data *data,
                      const char **failed)
{
    if (!find_vm(live, data))
        return -EAGAIN;
    bool has_booted = runs_code(live); /* until then a GVL that fails its check may be yet to be made */
    live->vm->has_gvl = check_gvl(live);
    live->vm->has_thread_names = check_thread_names(live);

    *failed = !check_classes(live)                ? "class names"
              : !find_ids(live, data)             ? "the table of method names"
              : !check_stack(live)                ? "the main thread's stack"
              : !ruby_find_slot(live, search)     ? "thread-local storage"
              : !live->vm->has_gvl && !has_booted ? "the GVL"
                                                  : NULL;
    return *failed ? -EPROTO : 0;
}

/* Patch releases move the fields of threads and Ractors, so take the layout under which most of those hold. */
static int choose_layout(const struct ruby_search *search, const struct data *data, struct ruby_vm *best,
                         const char **failed)
{
    enum ruby_platform platform = search->build.is_arm64 ? RUBY_ON_ARM64 : RUBY_ON_X86_64;
    const struct ruby_layout *candidates[RUBY_MAX_CANDIDATES];
    size_t count = ruby_layout_candidates(search->build.version, search->is_musl ? RUBY_ON_MUSL : platform, candidates);
    int result = -ENOTSUP, best_score = -1;

    for (size_t i = 0, first = 0; i < count && best_score < 3 && (result != -EAGAIN || i == first); i++) {
        struct ruby_vm vm = {.layout = *candidates[i]};
        struct ruby_live live;
        const char *failed_here;
        ruby_live_init(&live, data->memory, &vm);
        int outcome = try_layout(&live, search, data, &failed_here);
        if (outcome == 0 && 2 * vm.has_gvl + vm.has_thread_names > best_score) {
            best_score = 2 * vm.has_gvl + vm.has_thread_names;
            *best = vm;
        }
        if (outcome == 0 || i == first)
            result = outcome;
        if (outcome == -EPROTO && i == first)
            *failed = failed_here;
        first += i == first && outcome == -EAGAIN && ruby_layout_was_added(candidates[i]); /* it may be wrong */
    }
    return result;
}

/* The pool of fibers' stacks is a static struct, known by its sizes. 0 until Ruby has set it up. */
static uint64_t find_fiber_pool(const struct data *data)
{
    struct ruby_fiber_pool pool;
    for (size_t i = 0; i + sizeof(pool) / 8 <= data->count; i++) {
        memcpy(&pool, &data->words[i], sizeof(pool));
        if (pool.first_slots == FIRST_FIBER_SLOTS && pool.vm_stack_size && pool.vm_stack_size < pool.slot_size &&
            (pool.slot_size | pool.vm_stack_size) % 4096 == 0 && pool.slot_size < UINT32_MAX &&
            pool.slots >= pool.first_slots && pool.used <= pool.slots && ruby_live_may_point(pool.allocations))
            return data->start + i * 8;
    }
    return 0;
}

/* The frames of C methods that its boot calls do not count, and nor does the first, which is a dummy. */
static bool runs_ruby_code(struct ruby_live *live)
{
    uint64_t ec[RUBY_EC_CFP + 1], size = live->vm->layout.frame_size;
    if (!read_main_ec(live, ec))
        return false;
    uint64_t root = ec[RUBY_EC_STACK] + ec[RUBY_EC_STACK_SIZE] * 8 - size;
    for (uint64_t depth = 1; depth <= BOOT_DEPTH && root - depth * size >= ec[RUBY_EC_CFP]; depth++) {
        if (ruby_live_word(live, root - depth * size + RUBY_CFP_PC * sizeof(uint64_t)))
            return true;
    }
    return false;
}

/* Ruby sets the pool up late in its boot, and may have done so since `data` was copied. */
static int await_fiber_pool(struct ruby_live *live, const struct data *data)
{
    if ((live->vm->fiber_pool = find_fiber_pool(data)))
        return 0;
    if (!runs_ruby_code(live))
        return -EAGAIN;
    TRY(memory_get(data->memory, data->start, data->words, data->count * 8));
    live->vm->fiber_pool = find_fiber_pool(data);
    return 0;
}

struct visit {
    struct ruby_search search;
    struct ruby_vm vm;
    struct gc_reading gc;
    const char *failed;
};

static int search_memory(const struct memory *memory, void *context)
{
    struct visit *visit = context;
    const struct ruby_search *search = &visit->search;
    struct data data = {.memory = memory, .start = search->build.data_start + search->bias};
    data.count = (search->build.data_end - search->build.data_start) / 8;
    data.words = calloc(data.count + 1, 8);
    if (!data.words)
        return -ENOMEM;

    int result = memory_get(memory, data.start, data.words, data.count * 8);
    if (result == -EFAULT) /* the loader has yet to map it all */
        data.count = result = 0;
    if (result == 0)
        result = choose_layout(search, &data, &visit->vm, &visit->failed);
    struct ruby_live live;
    ruby_live_init(&live, memory, &visit->vm);
    result = result ?: await_fiber_pool(&live, &data);
    free(data.words);
    TRY(result);

    find_collector(&live, search, &visit->gc);
    return 0;
}

int ruby_find_vm(const struct ruby_search *search, struct ruby_vm *vm, struct gc_reading *gc, const char **failed)
{
    struct visit visit = {.search = *search, .failed = *failed};
    int result = memory_visit(search->pid, search_memory, &visit, sizeof(visit));
    *vm = visit.vm;
    *gc = visit.gc;
    *failed = visit.failed;
    return result;
}

uint64_t ruby_allocation_page_slot(pid_t pid, const struct ruby_vm *vm)
{
    const struct ruby_layout *layout = &vm->layout;
    if (!layout->ractor_cache || !vm->has_gvl || !vm->objspace || !vm->gc.allocated)
        return 0;

    uint64_t cache = vm->main_ractor + layout->ractor_cache;
    if (layout->cache_is_pointer && memory_read(pid, cache, &cache, sizeof(cache)) < 0)
        return 0;

    /* A page begins with the size of its slots. Between a collection and the next object there is none. */
    uint64_t page;
    uint16_t slot_size = 40;
    if (memory_read(pid, cache + layout->cache_page, &page, sizeof(page)) < 0 ||
        (page && memory_read(pid, page, &slot_size, sizeof(slot_size)) < 0))
        return 0;
    return slot_size == 40 ? cache + layout->cache_page : 0;
}
