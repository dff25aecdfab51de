/* From a stack record to a stack in the store. */
#include "abi/ruby.h"
#include "account/state.h"

enum {
    PHASE_MARKING,
    PHASE_SWEEPING,
    PHASE_COMPACTING
};

void stacks_init(struct account *account)
{
    account->gc_frames[PHASE_MARKING] = (struct frame){.name = "(GC marking)", .kind = FRAME_GC};
    account->gc_frames[PHASE_SWEEPING] = (struct frame){.name = "(GC sweeping)", .kind = FRAME_GC};
    account->gc_frames[PHASE_COMPACTING] = (struct frame){.name = "(GC compacting)", .kind = FRAME_GC};
}

enum running stacks_running(const struct account_process *process, const struct stack_record *record)
{
    if (!record->thread || (process->traits.has_gvl && !(record->flags & SEEN_OWNS_GVL)))
        return RUNNING_FREE;
    bool is_ours = !record->gc.ractor || record->gc.ractor == record->ractor; /* one Ractor sweeps while others run */
    return record->gc.is_valid && (record->gc.flags & RUBY_GC_RUNNING) && is_ours ? RUNNING_GC : RUNNING_HELD;
}

/* The collector has no mode for a moment at either end of a cycle. That is nearly all the end of the sweep. */
static struct frame *gc_frame(struct account *account, const struct account_process *process,
                              const struct stack_record *record)
{
    if (!account->recording.has_gc || stacks_running(process, record) != RUNNING_GC)
        return NULL;
    if ((record->gc.flags & RUBY_GC_MODE_MASK) == RUBY_GC_MARKING)
        return &account->gc_frames[PHASE_MARKING];
    return &account->gc_frames[record->gc.flags & RUBY_GC_COMPACTING ? PHASE_COMPACTING : PHASE_SWEEPING];
}

int stacks_intern(struct account *account, const struct stack_record *record, bool ruby_only, struct known_stack *stack)
{
    struct stack_input input = {.is_off_cpu = record->source == SOURCE_TICK};
    uint32_t flags = ruby_names_resolve(account->names, record, &input.ruby);

    if (!ruby_only) {
        const struct account_process *process = map_get(&account->processes, record->header.process);
        input.changes = account->changes;
        input.pid = process->event.pid;
        input.time = (int64_t)record->header.time;
        input.gc = gc_frame(account, process, record);
        input.code_map = account->recording.has_native ? map_get(&account->code_maps, record->code_map) : NULL;
        input.native = (const uint64_t *)record->words + record->ruby_count;
        input.native_count = input.code_map ? record->native_count : 0;
        input.native_flags = record->native_flags | (input.native_count < record->native_count ? NATIVE_INCOMPLETE : 0);
        input.kernel = input.native + record->native_count;
        input.kernel_count = record->kernel_count;
    }

    struct stack_output output;
    TRY(stack_build(account->builder, &input, &output));
    *stack = (struct known_stack){.flags = flags | output.flags, .is_known = true};
    store_intern_stack(account->writer, output.frames, output.count, &stack->id);
    return 0;
}

struct known_stack stacks_unknown(struct account *account)
{
    struct frame unknown = {.name = "[unknown]", .kind = FRAME_RUBY, .flags = FRAME_PLACEHOLDER}, *frames = &unknown;
    struct known_stack stack = {.flags = STACK_UNRESOLVED, .is_known = true};
    store_intern_stack(account->writer, &frames, 1, &stack.id);
    return stack;
}
