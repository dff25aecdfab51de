/* Tells whether a file is the Ruby interpreter, and what its bytes say of that build. Stripped files say enough. */
#pragma once

#include "inspect/elf/file.h"
#include "inspect/proc/service/environment.h"
#include "inspect/ruby/layouts.h"

struct ruby_build {
    struct ruby_version version;
    char version_text[16];
    bool is_arm64;
    uint64_t data_start, data_end; /* its writable data, where the VM's globals are */
    uint64_t tls_size;
    struct environ_place environment;

    /* Offsets read from the code of rb_during_gc and rb_gc_count; 0 where that code is not as expected. */
    uint16_t vm_objspace, gc_flags, gc_count;
};

/* False if the file is not CRuby. */
bool ruby_build_detect(struct elf_file *file, struct ruby_build *build);

/* The part of that which sets `data_start`, `data_end` and `tls_size`. It reads nothing. */
void ruby_build_find_data(const struct elf_file *file, struct ruby_build *build);
