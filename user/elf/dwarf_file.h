/*
 * Opens a file's DWARF with libdw, which would read every debug section whole, keep all that it has ever parsed, and
 * open any path that the file names. Here it sees only the sections that give functions and lines, up to a limit,
 * and what it has parsed goes at each dwarf_file_end.
 */
#pragma once

#include <elfutils/libdw.h>

#include "elf/file.h"

/* Of the sections that are read, uncompressed. */
#define DWARF_FILE_LIMIT ((size_t)64 << 20)

struct dwarf_file {
    Elf *elf;
    Dwarf *dwarf; /* between begin and end */
};

/* -ENOENT if it has no DWARF, -E2BIG if it has too much, -EBADMSG. Close it in any case. */
int dwarf_file_open(struct dwarf_file *dwarf, const struct elf_file *file);
void dwarf_file_close(struct dwarf_file *dwarf);

/* The first call reads the sections. */
bool dwarf_file_begin(struct dwarf_file *dwarf);
void dwarf_file_end(struct dwarf_file *dwarf);
