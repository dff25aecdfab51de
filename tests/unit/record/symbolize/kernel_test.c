#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include "base/text/strbuf.h"
#include "record/symbolize/kernel.h"

#define DEEPEST 8

/* Each is 0x100 bytes long, from 0xffff0000 on. */
static const char *kallsyms[] = {"asm_sysvec_apic_timer_interrupt",
                                 "do_syscall_64",
                                 "tcp_sendmsg",
                                 "irqentry_exit.isra.0",
                                 "schedule",
                                 "schedule_timeout",
                                 "veth_xmit [veth]"};

static bool find(void *symbols, uint64_t address, const char **name)
{
    uint64_t index = (address - 0xffff0000) / 0x100;
    *name = index < ARRAY_SIZE(kallsyms) ? ((const char **)symbols)[index] : "0x1000";
    return true;
}

static void assert_frames(const char **symbols, const uint64_t *addresses, bool is_off_cpu, const char *expected)
{
    struct frame_vec frames = {0};
    struct strbuf text = {0};
    size_t count = 0;

    struct kernel_names *names =
        kernel_names_new((struct kernel_lookup){symbols ? find : NULL, (void *)symbols}, DEEPEST);
    while (addresses[count])
        count++;
    for (int round = 0; round < 2; round++) {
        frames.count = 0;
        cr_assert_eq(kernel_add_frames(names, addresses, count, is_off_cpu, &frames), count == DEEPEST);
    }
    vec_each(frame, &frames) {
        cr_assert((*frame)->kind == FRAME_KERNEL && (*frame)->address == 0);
        strbuf_printf(&text, "%s;", (*frame)->name);
    }
    cr_assert_str_eq(strbuf_text(&text), expected);

    kernel_names_free(names);
    vec_release(&frames);
    strbuf_release(&text);
}

Test(kernel, a_return_address_at_the_end_of_a_function_is_that_functions)
{
    assert_frames(kallsyms, (uint64_t[]){0xffff0600, 0xffff0290, 0xffff0200, 0}, false,
                  "do_syscall_64;tcp_sendmsg;veth_xmit;");
}

Test(kernel, an_address_far_from_any_symbol_has_no_name)
{
    assert_frames(kallsyms, (uint64_t[]){0x1ffff0000, 0x1000, 0}, false, "[unknown];[unknown];");
}

Test(kernel, a_sleeping_task_ends_where_it_chose_to_sleep)
{
    assert_frames(kallsyms, (uint64_t[]){0xffff0410, 0xffff0510, 0xffff0110, 0}, true,
                  "do_syscall_64;schedule_timeout;");
}

Test(kernel, the_interrupt_that_preempted_a_task_is_left_out_but_one_that_used_its_cpu_is_not)
{
    const uint64_t addresses[] = {0xffff0310, 0xffff0010, 0xffff0210, 0};

    assert_frames(kallsyms, addresses, true, "tcp_sendmsg;");
    assert_frames(kallsyms, addresses, false, "tcp_sendmsg;asm_sysvec_apic_timer_interrupt;irqentry_exit;");
}

Test(kernel, hidden_addresses_give_one_frame_and_one_warning, .init = cr_redirect_stderr)
{
    char said[1024] = "";

    assert_frames(NULL, (uint64_t[]){0xffff0210, 0xffff0110, 0}, false, "[kernel];");
    fclose(stderr);
    cr_assert_gt(fread(said, 1, sizeof(said) - 1, cr_get_redirected_stderr()), 0);
    cr_assert(strstr(said, "CAP_SYSLOG"));
    cr_assert_eq(strchr(said, '\n'), strrchr(said, '\n'));
}

Test(kernel, a_stack_as_deep_as_the_kernel_gives_is_marked_as_cut)
{
    uint64_t addresses[DEEPEST + 1] = {0};
    struct strbuf expected = {0};
    strbuf_add(&expected, "[truncated];");
    for (int i = 0; i < DEEPEST; i++) {
        addresses[i] = 0xffff0210;
        strbuf_add(&expected, "tcp_sendmsg;");
    }
    assert_frames(kallsyms, addresses, false, strbuf_text(&expected));
    strbuf_release(&expected);
}
