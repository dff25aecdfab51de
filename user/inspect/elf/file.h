/*
 * A 64-bit little-endian ELF file that is not trusted. It is read, never mapped, since its owner may cut it short
 * at any time, and nothing is read whose size is past a limit. An address is the file's own: add the load bias to
 * get one in a process.
 *
 * Calls that take a const file may come from any thread; the others from one thread at a time.
 */
#pragma once

#include <elf.h>

#include "base/common.h"

/* The most that is read of one section or table. */
#define ELF_TABLE_LIMIT ((size_t)128 << 20)

struct elf_file;

/*
 * Reads the headers alone. Takes `fd`, even if it fails. Logs nothing.
 * -ENOEXEC if this is no file of that kind, -EBADMSG if it is a damaged one.
 */
int elf_file_open(int fd, struct elf_file **out);

/* The same from a copy of an image in memory. */
int elf_file_open_image(const void *image, size_t size, struct elf_file **out);

void elf_file_close(struct elf_file *file);

/*
 * Goes on with a copy in memory if the file is on FUSE, whose server can stall any later read, and even the close.
 * It takes NULL, and leaves a file of over 64 MiB as it is.
 */
void elf_file_leave_fuse(struct elf_file *file);

/* e_machine, e_type, e_entry... */
const Elf64_Ehdr *elf_file_header(const struct elf_file *file);

const Elf64_Phdr *elf_file_segments(const struct elf_file *file, size_t *count);

/* The first segment of a type such as PT_TLS, or NULL. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

/* The PT_LOAD segment whose part in the file holds `address`, or NULL. */
const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);

/* From the start of the first executable segment to the end of the last. */
struct elf_code {
    uint64_t start, end;
    uint64_t offset; /* of `start` in the file */
};

/* False if the file has no code. */
bool elf_file_code(const struct elf_file *file, struct elf_code *out);

/* In hex; "" if it has none. */
const char *elf_file_build_id(const struct elf_file *file);

#define ELF_BUILD_ID_TEXT_SIZE 129
void elf_build_id_text(const void *bytes, size_t size, char text[ELF_BUILD_ID_TEXT_SIZE]);

int elf_file_descriptor(const struct elf_file *file);

/* Reads all of `size` bytes of one segment, as they are before relocation. 0, or -EFAULT if the file lacks them. */
int elf_file_read(const struct elf_file *file, uint64_t address, void *buffer, size_t size);

/* Where `address` is in the file, as a uprobe wants it. */
bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* What a process adds to the file's addresses, from the start and file offset of an EXECUTABLE mapping of it. */
bool elf_file_load_bias(const struct elf_file *file, uint64_t start, uint64_t offset, uint64_t *bias);

struct elf_section {
    Elf64_Shdr header;
    const void *data; /* header.sh_size bytes, which last as long as the file */
    void *elf_data;   /* the same, as libelf's Elf_Data */
};

/* Finds a section without reading it. */
bool elf_file_section_header(struct elf_file *file, const char *name, Elf64_Shdr *out);

/* Reads one. False if it is missing, compressed, damaged or too large. */
bool elf_file_section(struct elf_file *file, const char *name, struct elf_section *out);

struct elf_symbol {
    uint64_t address, size;
    const char *name; /* lasts as long as the file */
    uint8_t type;     /* STT_FUNC... */
    uint8_t binding;  /* STB_GLOBAL... */
};

/* Finds a defined symbol in .dynsym. */
bool elf_file_dynamic_symbol(struct elf_file *file, const char *name, struct elf_symbol *out);

/*
 * Looks in .symtab too. Without an exact match it takes a compiler's copy of the function: name.lto_priv.0,
 * name.isra.0, name.constprop.0 or, last of all, name.part.0. It never takes name.cold, which is no entry point.
 */
bool elf_file_symbol(struct elf_file *file, const char *name, struct elf_symbol *out);

/* One of a file's symbol tables, to go through in order. */
struct elf_symbol_table {
    const Elf64_Sym *symbols;
    size_t count;
    const char *names;
    size_t names_size;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. -ENOENT if there is none, -EBADMSG if it is damaged or too large. */
int elf_file_symbol_table(struct elf_file *file, uint32_t type, struct elf_symbol_table *out);

/* False if the symbol at `index` is undefined or has no name. */
bool elf_symbol_at(const struct elf_symbol_table *table, size_t index, struct elf_symbol *out);

/* Finds the word that the loader sets to the address of another file's variable. */
bool elf_file_import(struct elf_file *file, const char *name, uint64_t *address);

/* A handle of libelf's on the same file, for the caller to end. NULL if the section table is damaged. */
struct Elf *elf_file_begin(const struct elf_file *file);
