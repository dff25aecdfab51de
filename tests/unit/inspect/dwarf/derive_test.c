#include "inspect/dwarf/derive.h"

#include <criterion/criterion.h>

#include "base/containers/sorted.h"
#include "inspect/dwarf/cfi.h"
#include "inspect/dwarf/eh_frame.h"
#include "inspect/elf/machine.h"
#include "support/libraries.h"

struct score {
    struct derived_vec rows;
    size_t right, wrong, missing;
};

/* A compiler leaves the slot of the frame pointer as it was after its pop, so only the CFA is compared. */
static int compare_row(void *context, uint64_t address, union unwind_row truth)
{
    struct score *score = context;
    const struct derived_row *derived = sorted_floor(&score->rows, address);
    if (!derived || derived == vec_last(&score->rows) || truth.kind != UNWIND_OFFSET || truth.base != UNWIND_BASE_SP)
        return 0;
    if (derived->row.kind != UNWIND_OFFSET)
        score->missing++;
    else
        ++*(derived->row.base == truth.base && derived->row.offset == truth.offset ? &score->right : &score->wrong);
    return 0;
}

Test(derive, its_rows_are_those_that_the_compiler_gave_a_library)
{
    struct elf_file *file = library_open("libsqlite3.so.0");
    struct score score = {0};
    struct eh_frame frame;

    if (elf_file_header(file)->e_machine != EM_X86_64)
        cr_skip_test("only x86-64 is decoded");
    cr_assert_eq(derive_rows(file, &score.rows), 0);
    cr_assert_eq(eh_frame_read(file, &frame), 0);
    vec_each(fde, &frame.fdes)
        cfi_run(&machine_x86_64, &frame, fde, compare_row, &score);
    cr_expect_eq(score.wrong, 0, "%zu wrong, %zu right, %zu missing", score.wrong, score.right, score.missing);
    cr_expect(score.right > 10000 && score.missing < score.right / 20, "%zu right, %zu missing", score.right,
              score.missing);
    vec_release(&score.rows);
    eh_frame_release(&frame);
    elf_file_close(file);
}
