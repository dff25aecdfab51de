#include "record/account/process/books.h"

#include "abi/ruby.h"

enum {
    PHASE_MARKING,
    PHASE_SWEEPING,
    PHASE_COMPACTING
};

int books_init(struct books *books, struct name_table sent_names, struct kernel_lookup kernel)
{
    books->gc_frames[PHASE_MARKING] = (struct frame){.name = "(GC marking)", .kind = FRAME_GC};
    books->gc_frames[PHASE_SWEEPING] = (struct frame){.name = "(GC sweeping)", .kind = FRAME_GC};
    books->gc_frames[PHASE_COMPACTING] = (struct frame){.name = "(GC compacting)", .kind = FRAME_GC};
    books->tick_period = books->recording.period;
    books->steal = 1;
    books->names = ruby_names_new(sent_names);
    books->builder = stack_builder_new(kernel);
    return books->names && books->builder ? 0 : -ENOMEM;
}

void books_release(struct books *books)
{
    if (books->builder)
        stack_builder_free(books->builder);
    map_each(entry, &books->code_maps)
        code_map_unref(entry->pointer);
    map_release(&books->code_maps);
    ruby_names_free(books->names);
}

enum thread_state books_running_state(const struct ruby_traits *traits, const struct stack_record *record)
{
    if (!record->thread || (traits->has_gvl && !(record->flags & SEEN_OWNS_GVL)))
        return THREAD_RUNNING_FREE;
    bool is_ours = !record->gc.ractor || record->gc.ractor == record->ractor; /* one Ractor sweeps while others run */
    return record->gc.is_valid && (record->gc.flags & RUBY_GC_RUNNING) && is_ours ? THREAD_GC : THREAD_RUNNING;
}

/* The collector has no mode for a moment at either end of a cycle. That is nearly all the end of the sweep. */
static struct frame *gc_frame(struct books *books, const struct ruby_traits *traits, const struct stack_record *record)
{
    if (!books->recording.has_gc || books_running_state(traits, record) != THREAD_GC)
        return NULL;
    if ((record->gc.flags & RUBY_GC_MODE_MASK) == RUBY_GC_MARKING)
        return &books->gc_frames[PHASE_MARKING];
    return &books->gc_frames[record->gc.flags & RUBY_GC_COMPACTING ? PHASE_COMPACTING : PHASE_SWEEPING];
}

static bool is_code_in_doubt(const struct stack_input *input)
{
    for (size_t i = 0; input->changes && i < input->changes->count; i++) {
        if (code_change_applies(&input->changes->items[i], input->pid, input->time))
            return true;
    }
    return false;
}

/* A hash of all that decides a stack's frames, and of the recording that has its id. */
static uint64_t fingerprint(const struct books *books, const struct stack_record *record,
                            const struct stack_input *input)
{
    uint64_t rest[] = {
        ruby_names_removals(books->names),
        (uintptr_t)books->writer,
        books->recording.start,
        (uintptr_t)input->gc,
        input->code_map ? record->code_map : 0,
        input->native_flags,
        input->native_count,
        input->kernel_count,
        record->ruby_count,
        record->source << 8 | record->flags,
    };
    size_t count = record->ruby_count + (input->native ? record->native_count + record->kernel_count : 0);
    uint64_t even = hash_bytes(rest, sizeof(rest)), odd = count % 2 ? hash_mix(record->words[count - 1]) : 0;
    for (size_t i = 0; i + 1 < count; i += 2) { /* two chains, which the CPU works on at once */
        even = hash_mix(even ^ record->words[i]) + 1;
        odd = hash_mix(odd ^ record->words[i + 1]) + 1;
    }
    return hash_mix(hash_mix(even) + odd);
}

/* A thread that wakes and waits again, or a tight loop, sends the same record many times. */
static int intern(struct books *books, const struct stack_record *record, struct stack_input *input,
                  struct known_stack *stack)
{
    uint64_t key = is_code_in_doubt(input) ? 0 : fingerprint(books, record, input);
    struct recent_stack *recent = &books->recent[key % ARRAY_SIZE(books->recent)];
    if (key && recent->key == key) {
        *stack = recent->stack;
        return 0;
    }

    struct stack_output output;
    uint32_t flags = ruby_names_resolve(books->names, record, &input->ruby);
    input->is_off_cpu = record->source == SOURCE_TICK;
    TRY(stack_build(books->builder, input, &output));
    *stack = (struct known_stack){.flags = flags | output.flags, .is_known = true};
    store_intern_stack(books->writer, output.frames, output.count, &stack->id);
    if (key && !flags) /* a name that is missing may come at any time */
        *recent = (struct recent_stack){key, *stack};
    return 0;
}

int books_stack(struct books *books, pid_t pid, const struct ruby_traits *traits, const struct stack_record *record,
                struct known_stack *stack)
{
    struct stack_input input = {.changes = books->changes, .pid = pid, .time = (int64_t)record->header.time};
    input.gc = gc_frame(books, traits, record);
    input.code_map = map_get(&books->code_maps, record->code_map);
    input.native = (const uint64_t *)record->words + record->ruby_count;
    input.native_count = input.code_map ? record->native_count : 0;
    input.native_flags = record->native_flags | (input.native_count < record->native_count ? NATIVE_INCOMPLETE : 0);
    input.kernel = input.native + record->native_count;
    input.kernel_count = record->kernel_count;
    return intern(books, record, &input, stack);
}

int books_ruby_stack(struct books *books, const struct stack_record *record, struct known_stack *stack)
{
    return intern(books, record, &(struct stack_input){0}, stack);
}

struct known_stack books_placeholder(struct books *books, const char *name)
{
    struct frame frame = {.name = name, .kind = FRAME_RUBY, .flags = FRAME_PLACEHOLDER}, *frames = &frame;
    struct known_stack stack = {.flags = STACK_NO_SAMPLE, .is_known = true};
    store_intern_stack(books->writer, &frames, 1, &stack.id);
    return stack;
}

void books_carry_stack(struct books *books, const struct store_writer *from, struct known_stack *stack)
{
    if (stack->is_known && (store_copy_stack(books->writer, from, stack->id, &stack->id) < 0 ||
                            store_copy_resource(books->writer, from, &stack->resource) < 0))
        *stack = (struct known_stack){0};
}
