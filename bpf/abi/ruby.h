/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where things are in a Ruby process: what user space finds out, and the Ruby walker goes by. */
#pragma once

#include "abi/types.h"

/*
 * Byte offsets and constants that differ between releases, generated from Ruby's headers by
 * scripts/generate-layouts. A field that a release lacks is 0.
 */
struct ruby_layout {
    __u16 nil, last_operator_id, singleton_flag, old_flags, moved_destination;
    __u16 string_embedded_bytes; /* 16 where the length is in the flags */
    __u16 array_embedded_length_mask;

    __u16 vm_main_thread, vm_main_ractor, vm_ractors, vm_lock_owner, vm_objspace, vm_shapes;

    /* Before Ractors, the VM stands in for the one Ractor, and these count from it. */
    __u16 ractor_node, ractor_threads, ractor_owner, ractor_queue, ractor_is_running, ractor_mn_enabled;
    __u16 ractor_cache, cache_is_pointer, cache_page, cache_stride; /* its page to allocate from, for each size */

    __u16 thread_size, thread_self, thread_ractor, thread_vm, thread_ec, thread_name, thread_queue_node;
    __u16 thread_native, thread_id;          /* the pthread_t counts from the native thread, if that is apart */
    __u16 thread_wait_flags, thread_wait_fd; /* of a parked M:N thread */
    __u16 thread_wanted_mutex, thread_held_mutexes, thread_scheduler;
    __u16 thread_root_fiber, thread_blocking; /* where fibers can be followed to their resumers */
    __u16 ec_thread, ec_fiber, frame_size;

    __u16 data_embedded_flag, hash_table;
    __u16 mutex_owner, mutex_names_fiber; /* after the owner come the next that it holds, and the list of waiters */

    __u16 body_first_line, first_line_is_fixnum, body_parent;
    __u16 body_lines, body_line_count, body_line_index, line_entry_size;
    __u16 body_attributes, c_trace_attribute, internal_is_c_method;

    /* A class keeps its name in a field, or as a hidden instance variable in a table or under a shape. */
    __u16 class_path, class_attached, class_permanent, class_permanent_mask;
    __u16 class_extension, class_table, class_variables, class_super;
};

/* The same for the collector, whose structures are in no header. Offsets count from the objspace. */
struct ruby_gc_layout {
    __u16 flags, count;
    __s16 info, minor, major, compactions; /* from `count`, as are the times */
    __s16 mark_time, sweep_time;           /* mark_time is the total, where Ruby keeps no more */
    __u16 allocated, pool_stride;          /* the count of objects: one in all, or with a stride one for each pool */
    __u16 pools;                           /* sizes of object */
};

/* The same for the heap's pages and for the sizes of objects. It is all 0 before Ruby 3.1. */
struct ruby_heap_layout {
    __u32 page_size;                                           /* and their alignment */
    __u16 page_start, page_free_list, page_marks, page_bitmap; /* in struct heap_page; the last is a bitmap's size */
    __u16 shared_flag;                                         /* of a String or an Array */
    __u32 shared_root_flag;
    __u16 malloc_count; /* in the objspace: bytes since the last collection */
    __u16 sweep_word; /* from the count of collections: a word that is zeroed as a sweep begins, if there is one pool */
};

enum ruby_slot_holds {
    RUBY_SLOT_EC,
    RUBY_SLOT_THREAD,
};

/* How a thread finds its own execution context: at tp + offsets[0], or through one or two pointers on the way. */
struct ruby_slot {
    __s32 offsets[3];
    __u8 depth;       /* how many of them */
    __u8 holds;       /* enum ruby_slot_holds */
    __s16 pthread_at; /* a thread's pthread_t less its thread pointer */
};

struct ruby_vm {
    __u64 address;
    __u64 main_ractor;
    __u64 objspace; /* 0 if the collector's layout is not known */
    __u64 ids;      /* of the word that points to the table of ID names */
    __u64 shapes;
    __u64 fiber_pool; /* 0 if it was not found */
    __u64 class_path_id, attached_id;
    struct ruby_slot slot;
    struct ruby_layout layout;
    struct ruby_gc_layout gc;
    struct ruby_heap_layout heap;
    bool has_thread_names, has_gvl;
};

/* Ruby cuts the stacks of fibers from allocations, each a row of slots. Neither struct is in a header. */
struct ruby_fiber_pool {
    __u64 allocations, vacancies;
    __u64 slot_size, slots, first_slots, frees_stacks, used, vm_stack_size;
};

struct ruby_fiber_allocation {
    __u64 base, slot_size, stride, slots, pool, next;
};

/* What every supported release shares. scripts/layouts/probe.c checks it against each one's headers. */
enum {
    RUBY_TYPE_MASK = 0x1f,
    RUBY_TYPE_OBJECT = 0x01,
    RUBY_TYPE_CLASS = 0x02,
    RUBY_TYPE_MODULE = 0x03,
    RUBY_TYPE_FLOAT = 0x04,
    RUBY_TYPE_STRING = 0x05,
    RUBY_TYPE_REGEXP = 0x06,
    RUBY_TYPE_ARRAY = 0x07,
    RUBY_TYPE_HASH = 0x08,
    RUBY_TYPE_STRUCT = 0x09,
    RUBY_TYPE_BIGNUM = 0x0a,
    RUBY_TYPE_FILE = 0x0b,
    RUBY_TYPE_DATA = 0x0c,
    RUBY_TYPE_MATCH = 0x0d,
    RUBY_TYPE_SYMBOL = 0x14,
    RUBY_TYPE_IMEMO = 0x1a,
    RUBY_TYPE_ICLASS = 0x1c,
    RUBY_TYPE_ZOMBIE = 0x1d,
    RUBY_TYPE_MOVED = 0x1e,
    RUBY_IMEMO_MASK = 0xf01f,
    RUBY_IMEMO_SVAR = 0x201a,
    RUBY_IMEMO_METHOD = 0x601a,
    RUBY_IMEMO_ISEQ = 0x701a,
    RUBY_STRING_ON_HEAP = 0x2000,
    RUBY_STRING_IS_STATIC = 0x40000000,
    RUBY_ARRAY_EMBEDDED = 0x2000,
    RUBY_HASH_IS_LARGE = 0x8000,
    RUBY_STATIC_SYMBOL = 0x0c,

    RUBY_WAITS_FOR_IO = 0xa,

    RUBY_ENV_LOCAL = 0x2,
    RUBY_FLAG_FINISH = 0x20,
    RUBY_MAGIC_MASK = 0x7fff0001,
    RUBY_MAGIC_METHOD = 0x11110001,
    RUBY_MAGIC_BLOCK = 0x22220001,
    RUBY_MAGIC_CLASS = 0x33330001,
    RUBY_MAGIC_TOP = 0x44440001,
    RUBY_MAGIC_CFUNC = 0x55550001,
    RUBY_MAGIC_IFUNC = 0x66660001,
    RUBY_MAGIC_EVAL = 0x77770001,
    RUBY_MAGIC_RESCUE = 0x78880001,
    RUBY_MAGIC_DUMMY = 0x79990001,

    RUBY_ISEQ_TOP = 0,
    RUBY_ISEQ_METHOD = 1,
    RUBY_ISEQ_BLOCK = 2,
    RUBY_ISEQ_CLASS = 3,
    RUBY_ISEQ_RESCUE = 4,
    RUBY_ISEQ_ENSURE = 5,
    RUBY_ISEQ_MAIN = 7,
    RUBY_ISEQ_PLAIN = 8,

    RUBY_METHOD_ISEQ = 0,
    RUBY_METHOD_CFUNC = 1,

    /* Indices of words. */
    RUBY_CFP_PC = 0,
    RUBY_CFP_SP = 1,
    RUBY_CFP_ISEQ = 2,
    RUBY_CFP_SELF = 3,
    RUBY_CFP_EP = 4,
    RUBY_EC_STACK = 0,
    RUBY_EC_STACK_SIZE = 1,
    RUBY_EC_CFP = 2,
    RUBY_ISEQ_BODY = 2,
    RUBY_BODY_CODE = 1,
    RUBY_BODY_PATH = 8,
    RUBY_BODY_LABEL = 10,
    RUBY_METHOD_DEFINITION = 2,
    RUBY_METHOD_OWNER = 4,
    RUBY_DEFINITION_BODY = 1,
    RUBY_DEFINITION_ID = 4,
    RUBY_DEFINITION_SERIAL = 5,

    /* The most that is read of each, in bytes. */
    RUBY_CFP_LIMIT = 64,
    RUBY_EC_LIMIT = 64,
    RUBY_BODY_LIMIT = 256,
    RUBY_THREAD_LIMIT = 512,
};

/* The low byte of the collector's flags. */
enum {
    RUBY_GC_MODE_MASK = 0x03,
    RUBY_GC_MARKING = 1,
    RUBY_GC_SWEEPING = 2,
    RUBY_GC_SWEEPS_AT_ONCE = 0x04,
    RUBY_GC_RUNNING = 0x20, /* the mode stays set between the steps of a cycle; this does not */
    RUBY_GC_COMPACTING = 0x40,
    RUBY_SMALLEST_SLOT = 40,
    RUBY_GC_MAJOR_REASONS = 0xff, /* in latest_gc_info */
};
