/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The record that names a Ruby frame. */
#pragma once

#include "abi/header.h"

#define TEXT_LIMIT 1024

enum text_state {
    TEXT_NONE, /* there is no such text */
    TEXT_COPIED,
    TEXT_ELSEWHERE, /* its page was not mapped in: user space reads it from the file */
    TEXT_UNREADABLE,
};

struct text {
    __u64 address;
    __u16 offset, length; /* in the record's bytes */
    __u8 state;
    bool is_cut;
};

enum frame_text {
    FRAME_TEXT_LABEL, /* of the method or other scope that holds the code, without "block in" */
    FRAME_TEXT_PATH,
    FRAME_TEXT_CLASS,
    FRAME_TEXTS,
};

/*
 * A stack names its Ruby frames by key. A frame record says what a key means, before the first stack that uses it and
 * again whenever a collection may have changed that. BPF remembers which it has sent in a table of words,
 * which has NAME_SLOTS for every two CPUs.
 */
#define NAME_SLOTS 32768
#define MOST_NAME_SLOTS (32 * NAME_SLOTS)

#ifndef __bpf__
#include <stdint.h>

struct name_table {
    uint64_t *words;
    __u32 slots; /* a power of two */
};

#define NAME_WORD(table, key) (&(table).words[(key) & ((table).slots - 1)])
#endif
#define KEY_OTHER 1   /* a dummy frame, or a leaf caught half pushed */
#define KEY_IFUNC 2   /* a block written in C */
#define KEY_UNKNOWN 3 /* could not be read */
#define KEY_RESUMED 4 /* no frame: a fiber ends here, and the one that resumed it follows */
#define KEY_NAMED (1ULL << 63)

struct frame_record {
    struct record_header header;
    __u64 key;
    __u64 code_key; /* the same name goes under this key too, for other lines of its code; or 0 */
    __u64 c_function;
    __u32 flags; /* RUBY_MAGIC_* and RUBY_FLAG_FINISH */
    __s32 line, first_line;
    __u16 block_depth;
    bool has_pc;
    bool is_line_only;  /* but for `line` and `has_pc`, it is as `code_key` says */
    bool is_singleton;  /* Class.method, not Class#method */
    bool is_c_trace;    /* written in Ruby, but Ruby shows it as a C method */
    bool internal_is_c; /* and so it shows all whose path begins <internal: */
    struct text texts[FRAME_TEXTS];
    union {
        char bytes[(FRAME_TEXTS + 1) * TEXT_LIMIT];
        __u64 words[(FRAME_TEXTS + 1) * TEXT_LIMIT / 8];
    };
};
