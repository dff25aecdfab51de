#include "inspect/dwarf/unwind_table.h"

#include "base/containers/sorted.h"
#include "inspect/dwarf/cfi.h"
#include "inspect/dwarf/derive.h"

enum {
    CODE_LIMIT = 512 << 20,
    ROW_LIMIT = 4 << 20,
    PADDING_LIMIT = 16, /* a shorter gap between functions gets no row of its own */
    FEW_FDES = 100,
    ENTRY_SIZE = 96, /* at least that of any _start */
    BUCKET_SIZE = 1 << UNWIND_BUCKET_BITS,
};

/* Code whose row is known without CFI. */
struct stub {
    uint64_t start, end;
    union unwind_row row;
};

struct builder {
    const struct machine *machine;
    uint64_t origin, end; /* of the code */
    VEC(struct stub) stubs;
    struct derived_vec derived;
    struct function_vec *functions;
    VEC(union unwind_row) rows;
    VEC(uint32_t) index;
};

static int extend_index(struct builder *builder, uint64_t bucket)
{
    while (builder->index.count <= bucket)
        TRY(vec_push(&builder->index, builder->rows.count));
    return 0;
}

static int add_row(void *context, uint64_t address, union unwind_row row)
{
    struct builder *builder = context;

    if (builder->rows.count) {
        row.start = vec_last(&builder->rows)->start;
        if (row.bits == vec_last(&builder->rows)->bits)
            return 0;
    }
    if (builder->rows.count == ROW_LIMIT)
        return -E2BIG;
    row.start = address % BUCKET_SIZE;
    TRY(extend_index(builder, (address - builder->origin) / BUCKET_SIZE));
    return vec_push(&builder->rows, row);
}

static int add_derived(struct builder *builder, uint64_t start, uint64_t end)
{
    const struct derived_row *row = sorted_floor(&builder->derived, start);
    struct function_vec *functions = builder->functions;
    bool is_in_function = false;

    if (!row)
        TRY(add_row(builder, start, (union unwind_row){.kind = UNWIND_UNSUPPORTED}));
    for (row = row ?: builder->derived.items; row <= vec_last(&builder->derived) && row->start < end; row++) {
        TRY(add_row(builder, MAX(row->start, start), row->row));
        if (!row->begins_function || row->start < start)
            continue;
        if (is_in_function)
            vec_last(functions)->size = row->start - vec_last(functions)->start;
        is_in_function = true;
        TRY(vec_push(functions, (struct function){row->start, end - row->start}));
    }
    return 0;
}

static int add_unknown(struct builder *builder, uint64_t start, uint64_t end)
{
    return builder->derived.count ? add_derived(builder, start, end)
                                  : add_row(builder, start, (union unwind_row){.kind = UNWIND_FRAME_POINTER});
}

/* Adds the rows for code that has no FDE. */
static int add_gap(struct builder *builder, uint64_t start, uint64_t end)
{
    vec_each(stub, &builder->stubs) {
        if (stub->end <= start || stub->start >= end || start == end)
            continue;
        if (stub->start > start)
            TRY(add_unknown(builder, start, stub->start));
        TRY(add_row(builder, MAX(stub->start, start), stub->row));
        start = MIN(stub->end, end);
    }
    if (start < end && (end - start >= PADDING_LIMIT || !builder->rows.count || builder->derived.count))
        TRY(add_unknown(builder, start, end));
    return 0;
}

static int add_stub(struct builder *builder, uint64_t start, uint64_t size, union unwind_row row)
{
    return start + size > start ? vec_push(&builder->stubs, (struct stub){start, start + size, row}) : 0;
}

/* Old linkers gave libraries an entry point too, at which nothing starts. */
static bool has_entry_point(struct elf_file *file)
{
    struct elf_symbol symbol;
    return elf_file_header(file)->e_type == ET_EXEC || elf_file_segment(file, PT_INTERP) ||
           elf_file_dynamic_symbol(file, "_dl_debug_state", &symbol);
}

static int find_stubs(struct builder *builder, struct elf_file *file)
{
    static const char *const plain_sections[] = {".plt.got", ".plt.sec", ".iplt"};
    const struct machine *machine = builder->machine;
    uint64_t entry = elf_file_header(file)->e_entry;
    struct elf_symbol symbol;
    Elf64_Shdr section;

    if (elf_file_section_header(file, ".plt", &section))
        TRY(add_stub(builder, section.sh_addr, section.sh_size, machine->lazy_stub));
    for (size_t i = 0; i < ARRAY_SIZE(plain_sections); i++)
        if (elf_file_section_header(file, plain_sections[i], &section))
            TRY(add_stub(builder, section.sh_addr, section.sh_size, machine->plain_stub));
    if (entry && has_entry_point(file) && !builder->derived.count)
        TRY(add_stub(builder, entry, ENTRY_SIZE, (union unwind_row){.kind = UNWIND_ROOT}));
    /* The walker looks up the instruction before a return address. */
    if (machine->signal_return && elf_file_dynamic_symbol(file, machine->signal_return, &symbol))
        TRY(add_stub(builder, symbol.address - 4, 12, (union unwind_row){.kind = UNWIND_SIGNAL}));
    vec_sort(&builder->stubs, sorted_compare);
    return 0;
}

static int add_functions(struct builder *builder, struct eh_frame *frame, struct function_vec *functions)
{
    uint64_t done = builder->origin;

    TRY(vec_reserve(functions, frame->fdes.count));
    vec_each(fde, &frame->fdes) {
        /* Linkers leave the FDEs of discarded functions at 0, or on top of another. */
        if (fde->size == 0 || fde->start < done)
            continue;
        if (fde->start >= builder->end || fde->size > builder->end - fde->start) {
            frame->is_damaged = true;
            continue;
        }
        TRY(add_gap(builder, done, fde->start));
        int result = cfi_run(builder->machine, frame, fde, add_row, builder);
        TRY(result);
        frame->is_damaged |= result;
        TRY(vec_push(functions, (struct function){fde->start, fde->size}));
        done = fde->start + fde->size;
    }
    return add_gap(builder, done, builder->end);
}

static int pack(struct builder *builder, struct unwind_table *table)
{
    uint32_t bucket_count = howmany(builder->end - builder->origin, BUCKET_SIZE);
    uint32_t index_cells = UNWIND_INDEX_CELLS(bucket_count);
    uint32_t cell_count = index_cells + howmany(builder->rows.count, UNWIND_CELL_ROWS);

    TRY(extend_index(builder, bucket_count));
    union unwind_cell *cells = calloc(cell_count, sizeof(*cells));
    if (!cells)
        return -ENOMEM;
    memcpy(cells, builder->index.items, builder->index.count * sizeof(uint32_t));
    memcpy(cells + index_cells, builder->rows.items, builder->rows.count * sizeof(union unwind_row));
    *table = (struct unwind_table){
        .origin = builder->origin,
        .bucket_count = bucket_count,
        .cell_count = cell_count,
        .cells = cells,
    };
    return 0;
}

static int build(struct builder *builder, struct elf_file *file, struct eh_frame *frame, struct unwind_table *table,
                 struct function_vec *functions)
{
    struct elf_code code;

    if (!builder->machine)
        return -ENOTSUP;
    if (!elf_file_code(file, &code))
        return -EBADMSG;
    if (code.end - code.start > CODE_LIMIT)
        return -E2BIG;
    builder->origin = code.start - code.start % BUCKET_SIZE;
    builder->end = code.end;

    builder->functions = functions;
    TRY(eh_frame_read(file, frame));
    if (frame->fdes.count < FEW_FDES && derive_suits(file))
        TRY(derive_rows(file, &builder->derived));
    TRY(find_stubs(builder, file));
    TRY(add_functions(builder, frame, functions));
    TRY(pack(builder, table));
    return frame->is_damaged;
}

int unwind_table_build(struct elf_file *file, struct unwind_table *table, struct function_vec *functions)
{
    struct builder builder = {.machine = machine_find(elf_file_header(file)->e_machine)};
    struct eh_frame frame = {0};
    int result = build(&builder, file, &frame, table, functions);

    if (result < 0)
        vec_release(functions);
    eh_frame_release(&frame);
    vec_release(&builder.derived);
    vec_release(&builder.stubs);
    vec_release(&builder.rows);
    vec_release(&builder.index);
    return result;
}

static uint32_t first_row_of(const struct unwind_table *table, uint64_t bucket)
{
    return table->cells[bucket / UNWIND_CELL_INDEXES].index[bucket % UNWIND_CELL_INDEXES];
}

static union unwind_row row_at(const struct unwind_table *table, uint32_t row)
{
    return table->cells[UNWIND_INDEX_CELLS(table->bucket_count) + row / UNWIND_CELL_ROWS].rows[row % UNWIND_CELL_ROWS];
}

enum unwind_kind unwind_table_kind(const struct unwind_table *table, uint64_t address)
{
    uint64_t bucket = (address - table->origin) / BUCKET_SIZE;
    if (bucket >= table->bucket_count)
        return UNWIND_UNMAPPED;

    uint32_t next = first_row_of(table, bucket);
    while (next < first_row_of(table, bucket + 1) && row_at(table, next).start <= address % BUCKET_SIZE)
        next++;
    return next ? row_at(table, next - 1).kind : UNWIND_UNMAPPED;
}

const struct function *function_at(const struct function_vec *functions, uint64_t address)
{
    const struct function *function = sorted_floor(functions, address);
    return function && address - function->start < function->size ? function : NULL;
}
