#include "record/symbolize/stack.h"

#include <string.h>

#include "abi/records.h"
#include "base/clock.h"
#include "inspect/host/sysctl.h"
#include "record/symbolize/native.h"
#include "record/symbolize/weave.h"
#include "store/event/event.h"

enum {
    RECENT_SLOTS = 4096,
    TIDY_INTERVAL = 256, /* stacks */
};

/* A site that belongs to no file. */
struct fixed_site {
    struct native_site site;
    struct frame shown, hidden;
};

/* A map's id is never used again, and while a map is in use so are its modules: only tidying makes these stale. */
struct recent {
    uint64_t address;
    uint32_t code_map_id;
    struct native_item item;
};

struct stack_builder {
    struct frame_vec frames;
    struct kernel_names *kernel;
    struct frame truncated;
    struct frame lineless; /* the last stack's leaf, if that had to lose its line */
    struct fixed_site gap, unknown, anonymous, jit, compiler;
    size_t stack_count;
    struct native_item natives[NATIVE_MAX_FRAMES + 1]; /* one more for `compiler` */
    struct recent recent[RECENT_SLOTS];
};

static void init_site(struct fixed_site *fixed, enum native_role role, const char *name, uint8_t flags)
{
    fixed->site = (struct native_site){.role = role, .count = 1, .shown = &fixed->shown, .hidden = &fixed->hidden};
    fixed->shown = fixed->hidden = (struct frame){.name = name, .kind = FRAME_NATIVE, .flags = flags};
    fixed->hidden.flags |= FRAME_DISPATCH;
}

/* The kernel refuses to change this while a program that takes stacks is loaded. */
static size_t deepest_kernel_stack(void)
{
    long deepest = sysctl_read("perf_event_max_stack");
    return deepest > 0 ? MIN(deepest, KERNEL_MAX_FRAMES) : KERNEL_MAX_FRAMES;
}

struct stack_builder *stack_builder_new(struct kernel_lookup kernel)
{
    struct stack_builder *builder = calloc(1, sizeof(*builder));
    if (!builder)
        return NULL;
    builder->kernel = kernel_names_new(kernel, deepest_kernel_stack());
    if (!builder->kernel) {
        free(builder);
        return NULL;
    }
    builder->truncated = (struct frame){.name = "[truncated]", .kind = FRAME_RUBY, .flags = FRAME_PLACEHOLDER};
    init_site(&builder->gap, NATIVE_FOREIGN, "[truncated]", FRAME_PLACEHOLDER);
    init_site(&builder->unknown, NATIVE_FOREIGN, "[unknown]", FRAME_PLACEHOLDER);
    init_site(&builder->anonymous, NATIVE_FOREIGN, "[generated code]", 0);
    init_site(&builder->jit, NATIVE_JIT, "[JIT code]", 0);
    init_site(&builder->compiler, NATIVE_INTERPRETER, "[JIT compiler]", FRAME_COMPILER);
    return builder;
}

void stack_builder_free(struct stack_builder *builder)
{
    if (!builder)
        return;
    kernel_names_free(builder->kernel);
    vec_release(&builder->frames);
    free(builder);
}

static int name_address(struct stack_builder *builder, const struct code_map *map, uint64_t address,
                        struct native_item *item)
{
    const struct code_range *range = code_map_find(map, address);

    if (range && range->kind == CODE_FILE) {
        const struct native_site *site = native_site_of(map, range, address);
        if (!site)
            return -ENOMEM;
        *item = (struct native_item){.site = site, .function = site->function + range->bias};
    } else if (range) {
        *item = (struct native_item){.site = range->kind == CODE_JIT ? &builder->jit.site : &builder->anonymous.site};
    } else {
        *item = (struct native_item){.site = &builder->unknown.site};
    }
    return 0;
}

/* How many frames, from the leaf, lie in code that is as the map says. A JIT compiler's changes are to its own region.
 */
static size_t count_trusted(const struct stack_input *input, size_t count)
{
    for (size_t i = 0; input->changes && i < input->changes->count; i++) {
        const struct code_change *change = &input->changes->items[i];
        if (!code_change_applies(change, input->pid, input->time))
            continue;
        for (size_t frame = 0; frame < count; frame++) {
            uint64_t address = input->native[frame];
            if (address < change->start || address >= change->end)
                continue;
            const struct code_range *range = code_map_find(input->code_map, address);
            if (range && (change->is_file || range->kind == CODE_FILE))
                count = frame;
        }
    }
    return count;
}

/*
 * YJIT does nearly all its compiling when JIT code reaches a stub, a call that has no name in a stripped library.
 * JIT code calls helpers that lie beside the compiler too, but those go no deeper there.
 */
static void mark_compiler(struct stack_builder *builder, struct native_stack *native)
{
    struct native_item *items = builder->natives;

    for (size_t i = 1; i + 1 < native->count; i++) {
        if (items[i - 1].site->role == NATIVE_JIT && items[i].site->may_compile && items[i + 1].site->may_compile) {
            memmove(&items[i + 1], &items[i], (native->count++ - i) * sizeof(*items));
            items[i] = (struct native_item){.site = &builder->compiler.site};
            return;
        }
    }
}

static int name_natives(struct stack_builder *builder, const struct stack_input *input, struct native_stack *native)
{
    const struct code_map *map = input->code_map;
    uint32_t id = code_map_id(map);

    if (++builder->stack_count % TIDY_INTERVAL == 0 && native_tidy(map))
        memset(builder->recent, 0, sizeof(builder->recent));
    native->count = MIN(input->native_count, NATIVE_MAX_FRAMES);
    native->has_anchor = native_has_anchor(map);

    size_t trusted = count_trusted(input, native->count);
    if (trusted < native->count) {
        native->count = trusted + 1;
        native->is_incomplete = true;
        builder->natives[0] = (struct native_item){.site = &builder->unknown.site};
    }
    for (size_t i = 0; i < trusted; i++) {
        uint64_t address = input->native[i];
        struct recent *recent = &builder->recent[hash_mix(address + id) % RECENT_SLOTS];
        if (recent->address != address || recent->code_map_id != id) {
            TRY(name_address(builder, map, address, &recent->item));
            recent->address = address;
            recent->code_map_id = id;
        }
        builder->natives[native->count - 1 - i] = recent->item;
    }
    mark_compiler(builder, native);
    return 0;
}

static bool may_have_jit(const struct stack_input *input)
{
    for (size_t i = 0; input->changes && i < input->changes->count; i++) {
        const struct code_change *change = &input->changes->items[i];
        if (!change->is_file && code_change_applies(change, input->pid, input->time))
            return true;
    }
    return input->code_map && code_map_may_have_jit(input->code_map);
}

/*
 * JIT code notes its line only before a call that may raise, allocate or run Ruby code. So a leaf that runs as JIT
 * code, or in a C helper that such code has called, still has the line of an earlier call. The innermost native frame
 * that runs Ruby code tells which it is. Where the native stack does not reach one, any JIT may be running the leaf.
 */
static bool is_line_stale(const struct stack_builder *builder, const struct stack_input *input,
                          const struct native_stack *native)
{
    if (!input->ruby.is_at_any_point || input->gc)
        return false;
    for (size_t i = native->count; i-- > 0;) {
        const struct native_site *site = native->items[i].site;
        if (site->role == NATIVE_JIT || site == &builder->anonymous.site)
            return true;
        if (site->role == NATIVE_VM_CORE || site->role == NATIVE_VM_EXEC)
            return false;
    }
    return may_have_jit(input);
}

static void drop_stale_line(struct stack_builder *builder, const struct stack_input *input,
                            const struct native_stack *native)
{
    const struct ruby_frame *leaf = input->ruby.count ? input->ruby.items[input->ruby.count - 1].frame : NULL;
    if (!leaf || !leaf->plain.line || !is_line_stale(builder, input, native))
        return;

    for (size_t i = builder->frames.count; i-- > 0;) {
        struct frame **frame = &builder->frames.items[i];
        if (*frame == &leaf->plain || *frame == &leaf->jit) {
            builder->lineless = **frame;
            builder->lineless.line = 0;
            builder->lineless.memo.writer = 0;
            *frame = &builder->lineless;
            return;
        }
    }
}

int stack_build(struct stack_builder *builder, const struct stack_input *input, struct stack_output *output)
{
    struct native_stack native = {
        .items = builder->natives,
        .is_incomplete = (input->native_flags & NATIVE_INCOMPLETE) || (input->native_count && !input->code_map),
        .gap = &builder->gap.site,
    };

    builder->frames.count = 0;
    if (input->native_count && input->code_map)
        TRY(name_natives(builder, input, &native));
    if (input->ruby.is_truncated)
        TRY(vec_push(&builder->frames, &builder->truncated));
    TRY(weave_stack(&input->ruby, &native, input->gc, &builder->frames));
    drop_stale_line(builder, input, &native);
    int is_cut =
        kernel_add_frames(builder->kernel, input->kernel, input->kernel_count, input->is_off_cpu, &builder->frames);
    TRY(is_cut);

    *output = (struct stack_output){
        .frames = builder->frames.items,
        .count = builder->frames.count,
        .flags = native.is_incomplete || is_cut ? STACK_NATIVE_INCOMPLETE : 0,
    };
    return 0;
}
