/*
 * A loop that does nothing but read the clock sees whatever interrupts it as a gap between two readings.
 * Also here: a timer and a uprobe with no program behind them, whose cost is the floor for ours.
 */
#include <ruby.h> /* first, for its _GNU_SOURCE */

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    LEAST_GAP_NS = 700,
    SLICE_NS = 20000,
    MAX_GAPS = 1 << 18
};

static struct {
    int64_t start, length;
} gaps[MAX_GAPS];
static size_t gap_count;
static int64_t last_reading, undisturbed;

static int64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static VALUE reset(VALUE self)
{
    gap_count = 0;
    undisturbed = 0;
    last_reading = now();
    return self;
}

/* Returns to Ruby often, as some profilers work only there. That work too falls between two readings. */
static VALUE watch_until(VALUE self, VALUE deadline)
{
    (void)self;
    for (int64_t stop = last_reading + SLICE_NS; last_reading < stop;) {
        int64_t reading = now(), length = reading - last_reading;

        if (length < LEAST_GAP_NS) {
            undisturbed += length;
        } else if (gap_count < MAX_GAPS) {
            gaps[gap_count].start = last_reading;
            gaps[gap_count++].length = length;
        }
        last_reading = reading;
    }
    return last_reading < NUM2LL(deadline) ? Qtrue : Qfalse;
}

static VALUE get_undisturbed(VALUE self)
{
    (void)self;
    return DBL2NUM((double)undisturbed / 1e9);
}

static VALUE get_gaps(VALUE self)
{
    VALUE list = rb_ary_new();

    (void)self;
    for (size_t i = 0; i < gap_count; i++)
        rb_ary_push(list, rb_assoc_new(LL2NUM(gaps[i].start), LL2NUM(gaps[i].length)));
    return list;
}

static void open_event(struct perf_event_attr *event, pid_t pid, int cpu)
{
    event->size = sizeof(*event);
    if (syscall(SYS_perf_event_open, event, pid, cpu, -1, 0) < 0)
        rb_sys_fail("perf_event_open");
}

/* Keeps the thread on its CPU, and interrupts that CPU every `period` nanoseconds. */
static VALUE start_timer(VALUE self, VALUE period)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .sample_period = NUM2ULL(period)};
    int cpu = sched_getcpu();
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof(cpus), &cpus) != 0)
        rb_sys_fail("sched_setaffinity");
    open_event(&event, -1, cpu);
    return self;
}

/* It must keep its frame address, so it begins with a push, as the functions that we probe do. */
__attribute__((noinline)) static void probed(void)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
}

/* The seconds that a call takes under a uprobe. `type` is the number of that source of events. */
static VALUE time_probe(VALUE self, VALUE type)
{
    enum {
        CALLS = 100000
    };
    Dl_info library;

    (void)self;
    dladdr(probed, &library);
    struct perf_event_attr event = {.type = NUM2UINT(type),
                                    .uprobe_path = (uintptr_t)library.dli_fname,
                                    .probe_offset = (uintptr_t)probed - (uintptr_t)library.dli_fbase};
    open_event(&event, 0, -1);

    clock_t start = clock();
    for (int i = 0; i < CALLS; i++)
        probed();
    return DBL2NUM((double)(clock() - start) / CLOCKS_PER_SEC / CALLS);
}

void Init_stolen(void)
{
    VALUE module = rb_define_module("Stolen");

    rb_define_singleton_method(module, "reset", reset, 0);
    rb_define_singleton_method(module, "watch_until", watch_until, 1);
    rb_define_singleton_method(module, "undisturbed", get_undisturbed, 0);
    rb_define_singleton_method(module, "gaps", get_gaps, 0);
    rb_define_singleton_method(module, "start_timer", start_timer, 1);
    rb_define_singleton_method(module, "time_probe", time_probe, 1);
}
