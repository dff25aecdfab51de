/* The entries of .eh_frame and .debug_frame: an FDE for each function, and the CIEs that hold what many of them share.
 */
#pragma once

#include "base/containers/vec.h"
#include "inspect/elf/cursor.h"
#include "inspect/elf/file.h"

struct cie {
    uint64_t code_factor, data_factor;
    uint64_t return_register;
    uint8_t address_encoding;
    bool has_augmentation;
    bool is_signal_frame;
    struct cursor instructions;
};

struct fde {
    uint64_t start;
    uint32_t size;
    uint32_t cie;                             /* in `cies` */
    uint32_t instructions, instructions_size; /* in `bytes` */
};

struct eh_frame {
    uint8_t *bytes;
    size_t size; /* of .eh_frame. The other follows it */
    uint64_t address;
    VEC(struct cie) cies;
    VEC(struct fde) fdes; /* by address; they may overlap */
    bool is_damaged;      /* entries were left out */
};

/* A file that has none gives no entries. Returns 0, -E2BIG or -ENOMEM; release it in any case. */
int eh_frame_read(struct elf_file *file, struct eh_frame *out);
void eh_frame_release(struct eh_frame *frame);
