/* Calls that would notice a profiler that signals, or that takes a process's first thread for the process. */
#include <ruby.h>
#include <ruby/thread.h>
#include <sys/syscall.h>
#include <unistd.h>

static VALUE count_interruptions(VALUE self)
{
    int count = 0;

    (void)self;
    for (int i = 0; i < 10; i++)
        count += usleep(30000) != 0;
    return INT2NUM(count);
}

static void *end_thread(void *nothing)
{
    syscall(SYS_exit, 0);
    return nothing;
}

static VALUE end_this_thread(VALUE self)
{
    rb_thread_call_without_gvl(end_thread, NULL, NULL, NULL);
    return self;
}

void Init_blocking(void)
{
    VALUE module = rb_define_module("Blocking");

    rb_define_module_function(module, "count_interruptions", count_interruptions, 0);
    rb_define_module_function(module, "end_this_thread", end_this_thread, 0);
}
