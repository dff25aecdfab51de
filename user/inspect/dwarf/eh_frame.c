#include "inspect/dwarf/eh_frame.h"

#include <dwarf.h>
#include <string.h>

#include "base/containers/map.h"
#include "base/containers/sorted.h"

enum {
    /* Each FDE runs its CIE's instructions again, so without a limit the work would be quadratic. */
    CIE_SIZE_LIMIT = 256,
    CIE_LIMIT = 1 << 16,
    FDE_LIMIT = 1 << 20,
};

/* `place` is the address of the bytes at the cursor. */
static uint64_t read_address(struct cursor *cursor, uint8_t encoding, uint64_t place)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? place : 0;

    switch (encoding & 0x0f) {
    case DW_EH_PE_uleb128:
        return base + cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return base + cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return base + cursor_number(cursor, 2);
    case DW_EH_PE_sdata2:
        return base + (int16_t)cursor_number(cursor, 2);
    case DW_EH_PE_udata4:
        return base + cursor_number(cursor, 4);
    case DW_EH_PE_sdata4:
        return base + (int32_t)cursor_number(cursor, 4);
    default:
        return base + cursor_number(cursor, 8);
    }
}

static void parse_augmentation(const uint8_t *letters, struct cursor data, struct cie *cie)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            cie->address_encoding = cursor_byte(&data);
        else if (*letters == 'P')
            read_address(&data, cursor_byte(&data), 0);
        else if (*letters == 'L')
            cursor_byte(&data);
        else if (*letters == 'S')
            cie->is_signal_frame = true;
    }
}

static bool parse_cie(struct cursor entry, struct cie *cie)
{
    if (entry.end - entry.at > CIE_SIZE_LIMIT)
        return false;
    uint8_t version = cursor_byte(&entry);
    const uint8_t *letters = entry.at;
    while (cursor_byte(&entry))
        continue;
    if (entry.failed || (version != 1 && version != 3 && version != 4) || (*letters && *letters != 'z'))
        return false;

    *cie = (struct cie){.has_augmentation = *letters};
    if (version == 4 && cursor_number(&entry, 2) != 8) /* the sizes of an address and of a segment */
        return false;
    cie->code_factor = cursor_uleb(&entry);
    cie->data_factor = cursor_sleb(&entry);
    cie->return_register = version == 1 ? cursor_byte(&entry) : cursor_uleb(&entry);
    if (cie->has_augmentation)
        parse_augmentation(letters, cursor_take(&entry, cursor_uleb(&entry)), cie);
    cie->instructions = entry;
    return !entry.failed;
}

static bool parse_fde(const struct eh_frame *frame, struct cursor entry, struct fde *fde)
{
    const struct cie *cie = &frame->cies.items[fde->cie];

    fde->start = read_address(&entry, cie->address_encoding, frame->address + (entry.at - frame->bytes));
    uint64_t size = read_address(&entry, cie->address_encoding & 0x0f, 0);
    if (cie->has_augmentation)
        cursor_take(&entry, cursor_uleb(&entry));
    fde->size = size;
    fde->instructions = entry.at - frame->bytes;
    fde->instructions_size = entry.end - entry.at;
    return !entry.failed && size <= UINT32_MAX;
}

/*
 * `cies` gives a CIE's number by its offset. An FDE holds the distance back to its CIE, and a CIE holds 0 there. In
 * .debug_frame, which begins at `debug_start`, they hold the CIE's own offset and all ones.
 */
static int add_entry(struct eh_frame *frame, struct cursor entry, struct map *cies, size_t debug_start)
{
    uint64_t offset = entry.at - frame->bytes;
    uint64_t distance = cursor_number(&entry, 4);
    if (offset >= debug_start)
        distance = distance == UINT32_MAX ? 0 : offset - debug_start - distance;
    const struct map_entry *known = map_find(cies, offset - distance);
    struct fde fde = {.cie = known ? known->number : 0};
    struct cie cie;

    if (frame->cies.count == CIE_LIMIT || frame->fdes.count == FDE_LIMIT)
        return -E2BIG;
    if (distance == 0 && parse_cie(entry, &cie)) {
        struct map_entry *added = map_insert(cies, offset - 4);
        if (!added)
            return -ENOMEM;
        added->number = frame->cies.count;
        return vec_push(&frame->cies, cie);
    }
    if (distance != 0 && known && parse_fde(frame, entry, &fde))
        return vec_push(&frame->fdes, fde);
    frame->is_damaged = true;
    return 0;
}

static int add_entries(struct eh_frame *frame, size_t start, size_t end)
{
    struct cursor cursor = {.at = frame->bytes + start, .end = frame->bytes + end};
    struct map cies = {0};
    int result = 0;

    while (result == 0 && !cursor_is_done(&cursor)) {
        uint64_t size = cursor_number(&cursor, 4);
        if (size == 0)
            break;
        result = add_entry(frame, cursor_take(&cursor, size), &cies, frame->size);
    }
    map_release(&cies);
    return result;
}

/* Without section headers only the start is known, from .eh_frame_hdr; an empty entry marks the end. */
static void locate(struct elf_file *file, struct eh_frame *frame)
{
    const Elf64_Phdr *header = elf_file_segment(file, PT_GNU_EH_FRAME);
    uint8_t bytes[12];
    Elf64_Shdr section;

    if (elf_file_section_header(file, ".eh_frame", &section)) {
        frame->address = section.sh_addr;
        frame->size = section.sh_size;
    } else if (header && elf_file_read(file, header->p_vaddr, bytes, sizeof(bytes)) == 0) {
        struct cursor cursor = {.at = bytes + 4, .end = bytes + sizeof(bytes)};
        frame->address = read_address(&cursor, bytes[1], header->p_vaddr + 4);
        const Elf64_Phdr *segment = elf_file_segment_at(file, frame->address);
        frame->size = segment ? segment->p_filesz - (frame->address - segment->p_vaddr) : 0;
    }
}

int eh_frame_read(struct elf_file *file, struct eh_frame *out)
{
    *out = (struct eh_frame){0};
    locate(file, out);
    struct elf_section debug;
    size_t debug_size = elf_file_section(file, ".debug_frame", &debug) ? debug.header.sh_size : 0;
    if (out->size > ELF_TABLE_LIMIT)
        return -E2BIG;
    if (out->size + debug_size == 0)
        return 0;

    out->bytes = malloc(out->size + debug_size);
    if (!out->bytes)
        return -ENOMEM;
    out->is_damaged = out->size && elf_file_read(file, out->address, out->bytes, out->size) < 0;
    if (!out->is_damaged)
        TRY(add_entries(out, 0, out->size));
    if (debug_size) {
        memcpy(out->bytes + out->size, debug.data, debug_size);
        TRY(add_entries(out, out->size, out->size + debug_size));
    }
    vec_sort(&out->fdes, sorted_compare);
    return 0;
}

void eh_frame_release(struct eh_frame *frame)
{
    free(frame->bytes);
    vec_release(&frame->cies);
    vec_release(&frame->fdes);
}
