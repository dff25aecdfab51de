#include "inspect/ruby/build.h"

#include <stdlib.h>
#include <string.h>

#define MAX_DATA_SIZE ((uint64_t)16 << 20)
#define ACCESSOR_SIZE 96

/* Both functions follow a chain of pointers through one register. These are the last offsets on the way. */
struct loads {
    uint32_t word, byte;
};

static struct loads x86_loads(const uint8_t *code, size_t size)
{
    struct loads loads = {0};
    for (size_t at = 0; at + 4 <= size; at++) {
        if (at + 7 <= size && memcmp(code + at, "\x48\x8b\x80", 3) == 0) /* mov offset(%rax),%rax */
            memcpy(&loads.word, code + at + 3, sizeof(loads.word));
        else if (memcmp(code + at, "\x0f\xb6\x40", 3) == 0) /* movzbl offset(%rax),%eax */
            loads.byte = code[at + 3];
    }
    return loads;
}

static struct loads arm64_loads(const uint8_t *code, size_t size)
{
    struct loads loads = {0};
    for (size_t at = 0; at + 4 <= size; at += 4) {
        uint32_t instruction;
        memcpy(&instruction, code + at, sizeof(instruction));
        uint32_t offset = (instruction >> 10) & 0xfff;
        if ((instruction & 0xffc003ff) == 0xf9400000) /* ldr x0, [x0, offset] */
            loads.word = offset * 8;
        else if ((instruction & 0xffc003ff) == 0x39400000) /* ldrb w0, [x0, offset] */
            loads.byte = offset;
    }
    return loads;
}

static uint16_t if_plausible(uint32_t offset)
{
    return offset >= 256 && offset < 8192 && offset % 8 == 0 ? offset : 0;
}

static void decode_accessors(const uint8_t *during_gc, size_t during_gc_size, const uint8_t *gc_count,
                             size_t gc_count_size, struct ruby_build *build)
{
    struct loads (*loads_of)(const uint8_t *, size_t) = build->is_arm64 ? arm64_loads : x86_loads;
    struct loads flags = loads_of(during_gc, during_gc_size), count = loads_of(gc_count, gc_count_size);

    build->vm_objspace = flags.byte ? if_plausible(flags.word) : 0;
    build->gc_flags = build->vm_objspace ? flags.byte : 0;
    /* If its only load is of the objspace, the function passes that on to another. */
    build->gc_count = build->vm_objspace && count.word != build->vm_objspace ? if_plausible(count.word) : 0;
}

static size_t read_symbol(struct elf_file *file, const char *name, void *buffer, size_t capacity)
{
    struct elf_symbol symbol;
    if (!elf_file_symbol(file, name, &symbol))
        return 0;
    size_t size = MIN(symbol.size, capacity);
    return elf_file_read(file, symbol.address, buffer, size) == 0 ? size : 0;
}

static bool read_version(struct elf_file *file, struct ruby_build *build)
{
    char *text = build->version_text;
    unsigned *parts[] = {&build->version.major, &build->version.minor, &build->version.patch};
    if (!read_symbol(file, "ruby_version", text, sizeof(build->version_text) - 1))
        return false;

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++, text++) {
        *parts[i] = MIN(strtoul(text, &text, 10), 999);
        if (*text != (i + 1 < ARRAY_SIZE(parts) ? '.' : '\0'))
            return false;
    }
    return true;
}

void ruby_build_find_data(const struct elf_file *file, struct ruby_build *build)
{
    size_t count;
    const Elf64_Phdr *segments = elf_file_segments(file, &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_W) && segments[i].p_memsz <= MAX_DATA_SIZE) {
            build->data_start = segments[i].p_vaddr;
            build->data_end = segments[i].p_vaddr + segments[i].p_memsz;
        }
    }

    const Elf64_Phdr *constant = elf_file_segment(file, PT_GNU_RELRO), *tls = elf_file_segment(file, PT_TLS);
    uint64_t constant_end = constant ? constant->p_vaddr + constant->p_memsz : 0;
    if (constant_end > build->data_start && constant_end < build->data_end)
        build->data_start = constant_end;
    build->data_start &= ~UINT64_C(7);
    build->tls_size = tls ? tls->p_memsz : 0;
}

bool ruby_build_detect(struct elf_file *file, struct ruby_build *build)
{
    /* Extensions need Ruby's functions from its dynamic symbols, so no build is without them. */
    struct elf_symbol symbol;
    *build = (struct ruby_build){.is_arm64 = elf_file_header(file)->e_machine == EM_AARCH64};
    if (!elf_file_dynamic_symbol(file, "rb_gc_count", &symbol) || !read_version(file, build))
        return false;

    uint8_t during_gc[ACCESSOR_SIZE], gc_count[ACCESSOR_SIZE];
    size_t during_gc_size = read_symbol(file, "rb_during_gc", during_gc, sizeof(during_gc));
    size_t gc_count_size = read_symbol(file, "rb_gc_count", gc_count, sizeof(gc_count));
    decode_accessors(during_gc, during_gc_size, gc_count, gc_count_size, build);
    ruby_build_find_data(file, build);
    if (elf_file_dynamic_symbol(file, "environ", &symbol))
        build->environment.address = symbol.address;
    else
        build->environment.is_pointer = elf_file_import(file, "environ", &build->environment.address);
    return true;
}
