#include "elf/dwarf_file.h"

#include <string.h>
#include <unistd.h>

static bool is_wanted(const char *name)
{
    static const char *const wanted[] = {"info", "abbrev",      "aranges", "line",   "line_str",
                                         "str",  "str_offsets", "addr",    "ranges", "rnglists"};

    if (!name || strncmp(name, ".debug_", strlen(".debug_")) != 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        if (!strcmp(name + strlen(".debug_"), wanted[i]))
            return true;
    return false;
}

static uint64_t size_of(const struct elf_file *file, const Elf64_Shdr *header)
{
    Elf64_Chdr compression;

    if (!(header->sh_flags & SHF_COMPRESSED))
        return header->sh_size;
    if (pread(elf_file_descriptor(file), &compression, sizeof(compression), (off_t)header->sh_offset) !=
        sizeof(compression))
        return UINT64_MAX;
    return MAX(compression.ch_size, header->sh_size);
}

int dwarf_file_open(struct dwarf_file *dwarf, const struct elf_file *file)
{
    size_t names = elf_file_header(file)->e_shstrndx;
    Elf *elf = elf_file_begin(file);
    const Elf64_Shdr *names_header = elf64_getshdr(elf_getscn(elf, names));
    size_t total = 0;

    *dwarf = (struct dwarf_file){.elf = elf};
    if (!names_header || size_of(file, names_header) > DWARF_FILE_LIMIT)
        return -ENOENT;

    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        Elf64_Shdr *header = elf64_getshdr(section);
        if (!header)
            return -EBADMSG;
        if (elf_ndxscn(section) == names || header->sh_type == SHT_NOBITS)
            continue;
        /* This changes libelf's copy of the header; libdw passes over a section that has no bytes. */
        if (!is_wanted(elf_strptr(elf, names, header->sh_name))) {
            header->sh_type = SHT_NOBITS;
            continue;
        }
        uint64_t size = size_of(file, header);
        if (size > DWARF_FILE_LIMIT - total)
            return -E2BIG;
        total += size;
    }
    return total ? 0 : -ENOENT;
}

void dwarf_file_close(struct dwarf_file *dwarf)
{
    dwarf_file_end(dwarf);
    elf_end(dwarf->elf);
    dwarf->elf = NULL;
}

/* libdw trusts a table of strings to end in a NUL. */
static void end_strings(Elf *elf)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return;

    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = elf_strptr(elf, names, header->sh_name);
        if (header->sh_type == SHT_NOBITS || !name ||
            (strcmp(name, ".debug_str") != 0 && strcmp(name, ".debug_line_str") != 0))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf && data->d_size)
            ((char *)data->d_buf)[data->d_size - 1] = '\0';
    }
}

bool dwarf_file_begin(struct dwarf_file *dwarf)
{
    dwarf->dwarf = dwarf->elf ? dwarf_begin_elf(dwarf->elf, DWARF_C_READ, NULL) : NULL;
    if (dwarf->dwarf)
        end_strings(dwarf->elf);
    return dwarf->dwarf;
}

void dwarf_file_end(struct dwarf_file *dwarf)
{
    dwarf_end(dwarf->dwarf);
    dwarf->dwarf = NULL;
}
