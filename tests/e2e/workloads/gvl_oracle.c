/*
 * GvlOracle.waited: the seconds that the calling thread has waited for the GVL, by Ruby's thread event hooks.
 * Before Ruby 3.2, which has none, it is nil.
 */
#include <pthread.h>
#include <ruby.h>
#include <ruby/thread.h>
#include <ruby/version.h>
#include <time.h>

#if RUBY_API_VERSION_CODE >= 30200

struct waits {
    uintptr_t thread;
    double ready_at, total;
};

static struct waits all_waits[64];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* From 3.3 one thread may fire the hook for another. Before, the hook does not say whose event it is. */
#if RUBY_API_VERSION_CODE >= 30300
#define EVENT_THREAD(data) ((data)->thread)
#define THIS_THREAD rb_thread_current()
#else
#define EVENT_THREAD(data) ((uintptr_t)pthread_self())
#define THIS_THREAD ((uintptr_t)pthread_self())
#endif

static struct waits *waits_of(uintptr_t thread)
{
    for (size_t i = 0; i < sizeof(all_waits) / sizeof(all_waits[0]); i++) {
        if (!all_waits[i].thread)
            all_waits[i].thread = thread;
        if (all_waits[i].thread == thread)
            return &all_waits[i];
    }
    abort();
}

static void on_event(rb_event_flag_t event, const rb_internal_thread_event_data_t *data, void *unused)
{
    struct timespec clock;

    (void)unused;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + (double)clock.tv_nsec / 1e9;

    pthread_mutex_lock(&lock);
    struct waits *waits = waits_of(EVENT_THREAD(data));
    if (event == RUBY_INTERNAL_THREAD_EVENT_READY) {
        waits->ready_at = now;
    } else if (waits->ready_at > 0) {
        waits->total += now - waits->ready_at;
        waits->ready_at = 0;
    }
    pthread_mutex_unlock(&lock);
}

static VALUE waited(VALUE self)
{
    (void)self;
    pthread_mutex_lock(&lock);
    double total = waits_of(THIS_THREAD)->total;
    pthread_mutex_unlock(&lock);
    return DBL2NUM(total);
}

static void add_hook(void)
{
    rb_internal_thread_add_event_hook(on_event, RUBY_INTERNAL_THREAD_EVENT_READY | RUBY_INTERNAL_THREAD_EVENT_RESUMED,
                                      NULL);
}

#else

static VALUE waited(VALUE self)
{
    (void)self;
    return Qnil;
}

static void add_hook(void)
{
}

#endif

void Init_gvl_oracle(void)
{
    rb_define_singleton_method(rb_define_module("GvlOracle"), "waited", waited, 0);
    add_hook();
}
