#include "inspect/proc/smaps.h"

#include <criterion/criterion.h>

Test(smaps, gives_each_mapping_its_sizes_in_bytes)
{
    struct region_vec regions = {0};
    cr_assert_eq(smaps_parse("1000-3000 rw-p 00001000 08:01 42      /opt/my app/ruby\n"
                             "Rss:        8 kB\nPss:        6 kB\nPss_Dirty:  2 kB\n"
                             "Private_Clean: 1 kB\nPrivate_Dirty: 3 kB\nVmFlags: rd wr\n"
                             "8000-f000 r-xp 00000000 00:00 0 \n"
                             "Rss:       16 kB\nSwap:      12 kB\nSwapPss:    4 kB\n",
                             &regions),
                 0);
    cr_assert_eq(regions.count, 2);
    const struct region *file = regions.items, *code = file + 1;
    cr_expect(file->is_file && file->is_writable && !code->is_file && code->is_executable);
    cr_expect_str_eq(file->name, "ruby");
    cr_expect(file->rss == 8192 && file->pss == 6144 && file->private == 4096 && file->swap == 0);
    cr_expect(code->start == 0x8000 && code->rss == 16384 && code->swap == 12288);
    vec_release(&regions);
}
