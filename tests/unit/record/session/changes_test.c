#include <bpf/bpf.h>
#include <criterion/criterion.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/session/changes.h"

#define NO_SUCH_PID 5000000

static struct change_log changes;
static int execs;
static struct code_change_vec seen;
static struct mapping_event_vec events;

static void open_log(void)
{
    if (geteuid() != 0)
        cr_skip_test("perf events of a whole CPU need root");
    execs = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "execs", 0, 0, getpagesize(), NULL);
    cr_assert_eq(change_log_open(&changes, execs), 0);
}

static void close_log(void)
{
    change_log_close(&changes);
    close(execs);
    vec_release(&seen);
    vec_release(&events);
}

TestSuite(changes, .init = open_log, .fini = close_log);

static void map_code(long times)
{
    while (times--)
        munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

static bool is_in_doubt(pid_t pid, int64_t time)
{
    cr_assert_eq(change_log_catch_up(&changes, 0, &seen), 0);
    vec_each(change, &seen) {
        if (code_change_applies(change, pid, time))
            return true;
    }
    return false;
}

/* One test, since every log hears of the whole machine. */
Test(changes, an_overflow_puts_every_process_in_doubt_until_all_were_looked_at)
{
    map_code(1);
    cr_assert(is_in_doubt(getpid(), clock_now()));
    cr_assert_not(is_in_doubt(NO_SUCH_PID, clock_now()));

    int64_t before = clock_now();
    cpu_set_t here = {0};
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof(here), &here);
    map_code(3000);
    int64_t lost = clock_now();

    cr_assert(is_in_doubt(NO_SUCH_PID, lost));
    cr_assert_not(is_in_doubt(NO_SUCH_PID, before));
    cr_assert_not(change_log_take(&changes, &events));
    cr_assert(is_in_doubt(NO_SUCH_PID, clock_now()));

    change_log_dismiss(&changes);
    map_code(1); /* which brings the kernel's own notice of the loss */
    cr_assert(is_in_doubt(NO_SUCH_PID, lost));
    cr_assert_not(is_in_doubt(NO_SUCH_PID, clock_now() + NS_PER_S));
}
