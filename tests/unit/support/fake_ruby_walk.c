/* Stands in for BPF around the walkers: the steps of bpf/stack.h, with a ring buffer that is drained at once. */
#include "support/fake_ruby.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "record/symbolize/ruby_names.h"
#include "walk/ruby.h"
#include "walk/ruby_gc.h"
#include "walk/ruby_thread.h"

struct fake_walker {
    struct ruby_scratch scratch; /* first: see emit */
    struct ruby_thread_scratch thread;
    struct ruby_gc_scratch gc;
    uint64_t sent[NAME_SLOTS];
    struct fake_ruby *ruby;
    struct ruby_names *names;
    struct strbuf text;
    uint32_t flags;
};

uint64_t fake_ruby_clock(const struct walk_memory *source)
{
    return source->now;
}

long fake_ruby_read(walk_source *source, void *buffer, __u32 size, __u64 address)
{
    uint64_t offset = address - FAKE_BASE;
    source->now += source->read_ns + (++source->reads == source->pause_at ? source->pause_ns : 0);
    if (offset > source->used || size > source->used - offset ||
        (address < source->hole_end && address + size > source->hole_start)) {
        memset(buffer, 0, size); /* as the kernel does */
        return -EFAULT;
    }
    memcpy(buffer, source->bytes + offset, size);
    return 0;
}

long emit(void *record, __u64 size)
{
    struct fake_walker *walker = (void *)((char *)record - offsetof(struct ruby_scratch, frame.record));
    if (walker->ruby->ring_is_full)
        return -ENOSPC;

    /* A copy of just that size, so that ASan sees a read past what was sent. */
    void *copy = malloc(size);
    assert(copy);
    int result = ruby_names_define(walker->names, memcpy(copy, record, size), size, NULL);
    assert(result == 0);
    free(copy);
    walker->ruby->frames_sent++;
    return 0;
}

struct fake_walker *fake_walker_new(void)
{
    struct fake_walker *walker = calloc(1, sizeof(*walker));
    assert(walker);
    walker->names = ruby_names_new((struct name_table){walker->sent, NAME_SLOTS});
    assert(walker->names);
    return walker;
}

void fake_walker_free(struct fake_walker *walker)
{
    ruby_names_free(walker->names);
    strbuf_release(&walker->text);
    free(walker);
}

static void take_sample(struct fake_ruby *ruby)
{
    struct fake_walker *walker = ruby->walker;
    struct stack_record *record = &ruby->record;
    struct ruby_walk walk = {{&ruby->memory, &ruby->vm, &walker->scratch.frame.object}, record, (__u64 *)walker->sent};
    struct record_header header = {RECORD_STACK, 1, ++ruby->memory.now};

    memset(record, 0, offsetof(struct stack_record, words));
    record->header = header;
    walker->ruby = ruby;
    budget_begin(&walk.reader.object->budget, header.time);
    ruby_read_gc(&walk.reader, &walker->gc, &record->gc);
    ruby_read_allocated(&walk.reader, &walker->gc, &record->gc);

    int found = ruby_find_thread(&walk.reader, &walker->thread, walker->scratch.ec, ruby->thread_pointer);
    if (found == RUBY_UNREADABLE)
        record->flags |= SEEN_UNREADABLE;
    if (found == 0) {
        ruby_describe_thread(&walk.reader, &walker->thread, record);
        ruby_walk_stack(&walk);
    }
}

const char *fake_walk(struct fake_ruby *ruby)
{
    struct fake_walker *walker = ruby->walker;
    struct ruby_stack stack;

    take_sample(ruby);
    walker->flags = ruby_names_resolve(walker->names, &ruby->record, &stack);
    strbuf_truncate(&walker->text, 0);
    for (size_t i = 0; i < stack.count; i++) {
        const struct frame *frame = &stack.items[i].frame->plain;
        if (stack.items[i].is_hidden)
            continue;
        strbuf_add(&walker->text, walker->text.length ? ";" : "");
        strbuf_add(&walker->text, frame->name);
        if (frame->path)
            strbuf_printf(&walker->text, ":%d", frame->line);
    }
    return strbuf_text(&walker->text);
}

void fake_forget_names(struct fake_ruby *ruby)
{
    memset(ruby->walker->sent, 0, sizeof(ruby->walker->sent));
}

uint32_t fake_stack_flags(const struct fake_ruby *ruby)
{
    return ruby->walker->flags;
}
