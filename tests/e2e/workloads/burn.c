/* C calls that take a given time: with the GVL or without it, blocked, or with the mmap lock. */
#include <ruby.h>
#include <ruby/thread.h>
#include <sys/mman.h>
#include <time.h>

static double cpu_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct burning {
    double seconds;
    double paused; /* by which the clock leapt in a step: it runs on while a hypervisor pauses the machine */
};

static void *burn(void *context)
{
    struct burning *burning = context;
    double now = cpu_time(), stop = now + burning->seconds, last_step = 1;

    while (now < stop) {
        for (volatile int count = 0; count < 20000; count++)
            continue;
        double step = cpu_time() - now;
        burning->paused += step > 0.01 + 20 * last_step ? step : 0;
        now += last_step = step;
    }
    return NULL;
}

/* Both return the seconds for which the machine was paused. */
static VALUE burn_locked(VALUE self, VALUE duration)
{
    struct burning burning = {NUM2DBL(duration), 0};

    (void)self;
    burn(&burning);
    return DBL2NUM(burning.paused);
}

static VALUE burn_unlocked(VALUE self, VALUE duration)
{
    struct burning burning = {NUM2DBL(duration), 0};

    (void)self;
    rb_thread_call_without_gvl(burn, &burning, NULL, NULL);
    return DBL2NUM(burning.paused);
}

/* As a library does that forgets to release the GVL around its I/O. */
static VALUE block_locked(VALUE self, VALUE duration)
{
    struct timeval interval = rb_time_interval(duration);
    struct timespec left = {interval.tv_sec, interval.tv_usec * 1000};

    while (nanosleep(&left, &left) != 0)
        continue;
    return self;
}

static VALUE burn_mapping(VALUE self, VALUE duration)
{
    static char pages[16 << 20] __attribute__((aligned(1 << 16)));
    double stop = cpu_time() + NUM2DBL(duration);

    if (!pages[0]) {
        madvise(pages, sizeof(pages), MADV_NOHUGEPAGE);
        memset(pages, 1, sizeof(pages));
    }
    while (cpu_time() < stop) {
        mprotect(pages, sizeof(pages), PROT_READ);
        mprotect(pages, sizeof(pages), PROT_READ | PROT_WRITE);
    }
    return self;
}

void Init_burn(void)
{
    VALUE module = rb_define_module("Burn");

    rb_define_singleton_method(module, "locked", burn_locked, 1);
    rb_define_singleton_method(module, "unlocked", burn_unlocked, 1);
    rb_define_singleton_method(module, "block_locked", block_locked, 1);
    rb_define_singleton_method(module, "mapping", burn_mapping, 1);
}
