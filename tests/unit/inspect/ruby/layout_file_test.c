#include "inspect/ruby/layout_file.h"

#include <criterion/criterion.h>

Test(layout_file, a_given_row_is_the_first_candidate_for_its_release)
{
    const char *text =
        "/* patched */ {{4, 0, 9}, ruby_on_x86_64, {.thread_size = 400, .frame_size=56,\r\n.line_entry_size=8}},";
    const struct ruby_layout *candidates[RUBY_MAX_CANDIDATES];
    struct layout_row row;

    cr_assert_null(layout_file_parse(&text, &row));
    cr_expect_str_empty(text);
    cr_assert(ruby_layout_add(&row));
    cr_assert_gt(ruby_layout_candidates((struct ruby_version){4, 0, 9}, RUBY_ON_X86_64, candidates), 1);
    cr_expect_eq(candidates[0]->thread_size, 400);
    ruby_layout_candidates((struct ruby_version){4, 0, 0}, RUBY_ON_X86_64, candidates);
    cr_expect_neq(candidates[0]->thread_size, 400);
}
