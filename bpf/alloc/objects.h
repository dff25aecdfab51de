/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tells the class and the size of a sampled object. It has neither yet at its sample, so this is done at the next hit.
 */
#pragma once

#include "alloc/tally.h"

#define LARGEST_BUFFER (1LL << 40)
#define MOST_ANCESTORS 16

struct object_scratch {
    struct ruby_object_scratch object;
    struct object_record record;
    __u64 klass;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct object_scratch));
} object_scratches SEC(".maps");

/* The bytes of a String, an Array or a Hash outside its slot. A table begins with the powers of two of its sizes. */
static __noinline __u64 buffer_bytes(const struct ruby_vm *vm, __u64 address)
{
    __u64 slot[5], bytes = 0;
    bpf_probe_read_user(slot, sizeof(slot), (const void *)address);
    __u64 type = slot[0] & RUBY_TYPE_MASK;
    bool is_shared = slot[0] & vm->heap.shared_flag;
    if (type == RUBY_TYPE_STRING && (slot[0] & (RUBY_STRING_ON_HEAP | RUBY_STRING_IS_STATIC)) == RUBY_STRING_ON_HEAP) {
        bytes = is_shared ? 0 : slot[4] + 1;
    } else if (type == RUBY_TYPE_ARRAY && !(slot[0] & RUBY_ARRAY_EMBEDDED)) {
        bytes = is_shared ? 0 : (slot[0] & vm->heap.shared_root_flag ? slot[2] : slot[3]) * 8;
    } else if (type == RUBY_TYPE_HASH && slot[0] & RUBY_HASH_IS_LARGE) {
        __u64 powers = word_at(vm->layout.hash_table ? address + vm->layout.hash_table : slot[2]);
        bytes = (24 + (2ULL << (powers >> 16 & 3))) << (powers & 31);
    } else if (type == RUBY_TYPE_HASH && !vm->layout.hash_table && slot[2]) {
        bytes = 128;
    }
    return bytes < LARGEST_BUFFER ? bytes : 0;
}

/* Passes over singleton classes and included modules. */
static long class_step(__u32 index, struct ruby_reader *reader)
{
    (void)index;
    struct object_scratch *scratch = (struct object_scratch *)reader->object;
    if ((word_at(scratch->klass) & (RUBY_TYPE_MASK | reader->vm->layout.singleton_flag)) == RUBY_TYPE_CLASS)
        return 1;
    scratch->klass = word_at(scratch->klass + reader->vm->layout.class_super);
    return 0;
}

static __always_inline void name_class(struct ruby_reader *reader, struct object_scratch *scratch)
{
    bpf_loop(MOST_ANCESTORS, class_step, reader, 0);
    if (ruby_class_name(reader, scratch->klass) || ruby_find_string(reader, scratch->object.word))
        return;
    __u64 length = ruby_bounded(smaller(scratch->object.string_length, CLASS_NAME_LIMIT - 1), CLASS_NAME_LIMIT);
    if (ruby_read(reader, scratch->record.name, length, scratch->object.string_address) == 0)
        scratch->record.name_length = length;
}

/* `written` is the word of this hit. A sweep zeroes the words of pools before it frees anything. */
__noinline int describe_object(__u64 written)
{
    const struct process *process = process_of(bpf_get_current_task_btf());
    __u32 id = process ? process->id : 0;
    struct tally *tally = bpf_map_lookup_elem(&tallies, &id);
    struct object_scratch *scratch = element_of(&object_scratches, 0);
    if (!process || !tally || !scratch || !tally->object_address || tally->object_address == written)
        return 0;
    const struct ruby_vm *vm = &process->vm;
    __u64 address = tally->object_address, flags = word_at(address), sweeps = sweeps_of(vm) - tally->object_sweeps;
    if (!sweeps && !flags)
        return 0;
    tally->object_address = 0;
    __u64 page = word_at(written & -(__u64)vm->heap.page_size);
    bool is_spot = page && word_at(page + 32) / vm->heap.page_size == written / vm->heap.page_size;
    if (!flags || sweeps > (!is_spot && !word_at(written)))
        return 0;

    struct object_record *record = &scratch->record;
    struct ruby_reader reader = {NULL, vm, &scratch->object};
    record->header = header_for(RECORD_OBJECT, id);
    record->serial = tally->object.serial;
    record->bytes = buffer_bytes(vm, address);
    record->name_length = 0;
    scratch->klass = word_at(address + 8);
    record->is_hidden = !scratch->klass || (flags & RUBY_TYPE_MASK) >= RUBY_TYPE_IMEMO;
    budget_begin(&scratch->object.budget, record->header.time);
    if (!record->is_hidden)
        name_class(&reader, scratch);
    emit(record, __builtin_offsetof(struct object_record, name) + ruby_bounded(record->name_length, CLASS_NAME_LIMIT));
    return 0;
}
