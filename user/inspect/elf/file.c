#include "inspect/elf/file.h"

#include <fcntl.h>
#include <gelf.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    SEGMENT_LIMIT = 256,
    SECTION_LIMIT = 4096,
    NOTES_LIMIT = 1024,
    COPY_LIMIT = 64 << 20,
};

struct elf_file {
    int fd;
    Elf64_Ehdr header;
    Elf *sections; /* begun when a section is first wanted */
    char build_id[ELF_BUILD_ID_TEXT_SIZE];
    Elf64_Phdr segments[];
};

static bool read_at(int fd, uint64_t offset, void *buffer, size_t size)
{
    return offset <= INT64_MAX && pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

void elf_build_id_text(const void *bytes, size_t size, char text[ELF_BUILD_ID_TEXT_SIZE])
{
    text[0] = '\0';
    for (size_t i = 0; i < MIN(size, ELF_BUILD_ID_TEXT_SIZE / 2); i++)
        snprintf(text + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
}

/* libelf gets a copy of the notes under a bare header, since it may not be trusted with the file: see elf_file_begin.
 */
static void find_build_id(struct elf_file *file, uint64_t offset, size_t size, size_t alignment)
{
    struct {
        Elf64_Ehdr header;
        char notes[NOTES_LIMIT];
    } copy = {.header.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT}};
    size = MIN(size, sizeof(copy.notes));
    Elf *elf = read_at(file->fd, offset, copy.notes, size) ? elf_memory((char *)&copy, sizeof(copy)) : NULL;
    Elf_Data *data = elf_getdata_rawchunk(elf, sizeof(copy.header), size, alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);

    GElf_Nhdr note;
    for (size_t at = 0, name, value; !file->build_id[0] && (at = gelf_getnote(data, at, &note, &name, &value));) {
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && !memcmp(copy.notes + name, "GNU", 4))
            elf_build_id_text(copy.notes + value, note.n_descsz, file->build_id);
    }
    elf_end(elf);
}

static int read_headers(int fd, struct elf_file **out)
{
    Elf64_Ehdr header;
    if (!read_at(fd, 0, &header, sizeof(header)) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return -ENOEXEC;
    if ((header.e_phnum && header.e_phentsize != sizeof(Elf64_Phdr)) || header.e_phnum > SEGMENT_LIMIT)
        return -EBADMSG;

    size_t size = header.e_phnum * sizeof(Elf64_Phdr);
    struct elf_file *file = calloc(1, sizeof(*file) + size);
    if (!file)
        return -ENOMEM;
    if (!read_at(fd, header.e_phoff, file->segments, size)) {
        free(file);
        return -EBADMSG;
    }
    file->fd = fd;
    file->header = header;
    for (size_t i = 0; i < header.e_phnum && !file->build_id[0]; i++)
        if (file->segments[i].p_type == PT_NOTE)
            find_build_id(file, file->segments[i].p_offset, file->segments[i].p_filesz, file->segments[i].p_align);

    Elf64_Shdr note; /* dwz's files have sections alone */
    if (header.e_phnum == 0 && elf_file_section_header(file, ".note.gnu.build-id", &note))
        find_build_id(file, note.sh_offset, note.sh_size, note.sh_addralign);
    *out = file;
    return 0;
}

int elf_file_open(int fd, struct elf_file **out)
{
    elf_version(EV_CURRENT);
    int result = read_headers(fd, out);
    if (result < 0)
        close(fd);
    return result;
}

int elf_file_open_image(const void *image, size_t size, struct elf_file **out)
{
    int fd = memfd_create("elf", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (write(fd, image, size) != (ssize_t)size) {
        close(fd);
        return -ENOMEM;
    }
    return elf_file_open(fd, out);
}

void elf_file_leave_fuse(struct elf_file *file)
{
    struct statfs system;
    if (!file || fstatfs(file->fd, &system) != 0 || system.f_type != FUSE_SUPER_MAGIC)
        return;
    off_t size = lseek(file->fd, 0, SEEK_END), done = 0;
    int copy = size > 0 && size <= COPY_LIMIT ? memfd_create("elf", MFD_CLOEXEC) : -1;
    if (copy < 0)
        return;
    while (done < size && sendfile(copy, file->fd, &done, size - done) > 0)
        continue;
    if (done == size)
        dup3(copy, file->fd, O_CLOEXEC);
    close(copy);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->sections);
    close(file->fd);
    free(file);
}

const Elf64_Ehdr *elf_file_header(const struct elf_file *file)
{
    return &file->header;
}

const char *elf_file_build_id(const struct elf_file *file)
{
    return file->build_id;
}

int elf_file_descriptor(const struct elf_file *file)
{
    return file->fd;
}

const Elf64_Phdr *elf_file_segments(const struct elf_file *file, size_t *count)
{
    *count = file->header.e_phnum;
    return file->segments;
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    for (size_t i = 0; i < file->header.e_phnum; i++)
        if (file->segments[i].p_type == type)
            return &file->segments[i];
    return NULL;
}

const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
    for (size_t i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

bool elf_file_code(const struct elf_file *file, struct elf_code *out)
{
    struct elf_code code = {.start = UINT64_MAX};

    for (size_t i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || segment->p_vaddr > INT64_MAX ||
            segment->p_filesz > INT64_MAX)
            continue;
        if (segment->p_vaddr < code.start) {
            code.start = segment->p_vaddr;
            code.offset = segment->p_offset;
        }
        code.end = MAX(code.end, segment->p_vaddr + segment->p_filesz);
    }
    if (code.start < code.end)
        *out = code;
    return code.start < code.end;
}

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    const Elf64_Phdr *segment = elf_file_segment_at(file, address);
    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment;
}

int elf_file_read(const struct elf_file *file, uint64_t address, void *buffer, size_t size)
{
    const Elf64_Phdr *segment = elf_file_segment_at(file, address);
    if (!segment)
        return -EFAULT;
    uint64_t within = address - segment->p_vaddr;
    if (size > segment->p_filesz - within)
        return -EFAULT;
    return read_at(file->fd, segment->p_offset + within, buffer, size) ? 0 : -EFAULT;
}

/* lld lets segments share a page of the file, so the offset alone does not say which one a mapping shows. */
bool elf_file_load_bias(const struct elf_file *file, uint64_t start, uint64_t offset, uint64_t *bias)
{
    uint64_t page_mask = (uint64_t)sysconf(_SC_PAGESIZE) - 1;

    for (size_t i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && offset >= (segment->p_offset & ~page_mask) &&
            offset < segment->p_offset + segment->p_filesz) {
            *bias = start - (segment->p_vaddr - segment->p_offset + offset);
            return true;
        }
    }
    return false;
}

/* libelf allocates for every section that a header claims, and a count of 0 stands for one of any size. */
struct Elf *elf_file_begin(const struct elf_file *file)
{
    Elf64_Ehdr header;
    if (!read_at(file->fd, 0, &header, sizeof(header)) || memcmp(&header, &file->header, sizeof(header)) != 0 ||
        header.e_shnum == 0 || header.e_shnum > SECTION_LIMIT)
        return NULL;
    return elf_begin(file->fd, ELF_C_READ, NULL);
}

static Elf *sections_of(struct elf_file *file)
{
    if (!file->sections)
        file->sections = elf_file_begin(file);
    return file->sections;
}

static bool read_section(Elf_Scn *section, struct elf_section *out)
{
    const Elf64_Shdr *header = elf64_getshdr(section);
    if (!header || header->sh_type == SHT_NOBITS || (header->sh_flags & SHF_COMPRESSED) ||
        header->sh_size > ELF_TABLE_LIMIT)
        return false;
    Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf || data->d_size != header->sh_size)
        return false;
    *out = (struct elf_section){.header = *header, .data = data->d_buf, .elf_data = data};
    return true;
}

static bool read_strings(Elf *elf, size_t index, struct elf_section *out)
{
    return read_section(elf_getscn(elf, index), out) && out->header.sh_size > 0 &&
           ((const char *)out->data)[out->header.sh_size - 1] == '\0';
}

static Elf_Scn *find_section(struct elf_file *file, const char *name)
{
    Elf *elf = sections_of(file);
    struct elf_section names;
    if (!elf || !read_strings(elf, file->header.e_shstrndx, &names))
        return NULL;

    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_name < names.header.sh_size &&
            !strcmp((const char *)names.data + header->sh_name, name))
            return section;
    }
    return NULL;
}

bool elf_file_section_header(struct elf_file *file, const char *name, Elf64_Shdr *out)
{
    const Elf64_Shdr *header = elf64_getshdr(find_section(file, name));
    if (header)
        *out = *header;
    return header;
}

bool elf_file_section(struct elf_file *file, const char *name, struct elf_section *out)
{
    return read_section(find_section(file, name), out);
}

int elf_file_symbol_table(struct elf_file *file, uint32_t type, struct elf_symbol_table *out)
{
    Elf *elf = sections_of(file);
    if (!elf)
        return file->header.e_shoff ? -EBADMSG : -ENOENT;
    if (!elf_nextscn(elf, NULL))
        return -EBADMSG;

    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        struct elf_section symbols;
        struct elf_section names;
        if (!header)
            return -EBADMSG;
        if (header->sh_type != type)
            continue;
        if (!read_section(section, &symbols) || !read_strings(elf, header->sh_link, &names))
            return -EBADMSG;
        *out = (struct elf_symbol_table){
            .symbols = symbols.data,
            .count = symbols.header.sh_size / sizeof(Elf64_Sym),
            .names = names.data,
            .names_size = names.header.sh_size,
        };
        return 0;
    }
    return -ENOENT;
}

bool elf_symbol_at(const struct elf_symbol_table *table, size_t index, struct elf_symbol *out)
{
    const Elf64_Sym *symbol = &table->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= table->names_size || !table->names[symbol->st_name])
        return false;
    *out = (struct elf_symbol){
        .address = symbol->st_value,
        .size = symbol->st_size,
        .name = table->names + symbol->st_name,
        .type = ELF64_ST_TYPE(symbol->st_info),
        .binding = ELF64_ST_BIND(symbol->st_info),
    };
    return true;
}

bool elf_file_import(struct elf_file *file, const char *name, uint64_t *address)
{
    struct elf_symbol_table table;
    struct elf_section section;
    if (elf_file_symbol_table(file, SHT_DYNSYM, &table) < 0 || !elf_file_section(file, ".rela.dyn", &section) ||
        section.header.sh_type != SHT_RELA)
        return false;

    const Elf64_Rela *relocations = section.data;
    for (size_t i = 0; i < section.header.sh_size / sizeof(*relocations); i++) {
        uint64_t type = ELF64_R_TYPE(relocations[i].r_info), symbol = ELF64_R_SYM(relocations[i].r_info);
        if ((type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT) && symbol < table.count &&
            table.symbols[symbol].st_name < table.names_size &&
            strcmp(table.names + table.symbols[symbol].st_name, name) == 0) {
            *address = relocations[i].r_offset;
            return true;
        }
    }
    return false;
}

enum match {
    MATCH_NONE,
    MATCH_PART,
    MATCH_COPY,
    MATCH_EXACT,
};

static enum match match_suffix(const char *suffix)
{
    if (!*suffix)
        return MATCH_EXACT;
    if (*suffix != '.' || strstr(suffix, ".cold"))
        return MATCH_NONE;
    if (strstr(suffix, ".part."))
        return MATCH_PART;
    bool is_copy = strstr(suffix, ".isra.") || strstr(suffix, ".constprop.") || strstr(suffix, ".lto_priv.");
    return is_copy ? MATCH_COPY : MATCH_NONE;
}

static bool find_symbol(struct elf_file *file, uint32_t type, const char *name, struct elf_symbol *out)
{
    struct elf_symbol_table table;
    size_t length = strlen(name);
    enum match best = MATCH_NONE;
    if (elf_file_symbol_table(file, type, &table) < 0)
        return false;

    for (size_t i = 0; i < table.count && best != MATCH_EXACT; i++) {
        struct elf_symbol symbol;
        if (!elf_symbol_at(&table, i, &symbol) || strncmp(symbol.name, name, length) != 0)
            continue;
        enum match match = match_suffix(symbol.name + length);
        if (match > best) {
            best = match;
            *out = symbol;
        }
    }
    return best != MATCH_NONE;
}

bool elf_file_dynamic_symbol(struct elf_file *file, const char *name, struct elf_symbol *out)
{
    return find_symbol(file, SHT_DYNSYM, name, out);
}

bool elf_file_symbol(struct elf_file *file, const char *name, struct elf_symbol *out)
{
    return find_symbol(file, SHT_DYNSYM, name, out) || find_symbol(file, SHT_SYMTAB, name, out);
}
