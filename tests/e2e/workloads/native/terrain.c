/* Each method of Terrain spends its time in one kind of code that is hard to unwind or to name. */
#include <dlfcn.h>
#include <ruby.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define BARRIER() __asm__ volatile("" ::: "memory")

static volatile unsigned long sink;

KEPT void terrain_burn(void)
{
    for (long i = 0; i < 200000; i++)
        sink += i;
}

VALUE terrain_vdso(VALUE self)
{
    struct timespec now;

    for (int i = 0; i < 10000; i++)
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return self;
}

/* Being exported, it is called through the PLT. */
KEPT void terrain_nothing(void)
{
    BARRIER();
}

VALUE terrain_plt(VALUE self)
{
    for (int i = 0; i < 100000; i++)
        terrain_nothing();
    return self;
}

void terrain_handler(int number)
{
    (void)number;
    terrain_burn();
    BARRIER();
}

static VALUE raise_signal(VALUE self, int flags)
{
    sigaction(SIGURG, &(struct sigaction){.sa_handler = terrain_handler, .sa_flags = flags}, NULL);
    raise(SIGURG);
    return self;
}

VALUE terrain_signal(VALUE self)
{
    return raise_signal(self, 0);
}

/* Ruby gives each thread an alternate stack. */
VALUE terrain_signal_stack(VALUE self)
{
    return raise_signal(self, SA_ONSTACK);
}

KEPT void terrain_descend(long depth) // NOLINT(misc-no-recursion)
{
    if (depth > 1)
        terrain_descend(depth - 1);
    else
        terrain_burn();
    BARRIER();
}

VALUE terrain_deep(VALUE self, VALUE depth)
{
    terrain_descend(FIX2LONG(depth));
    return self;
}

/* Its frame is both aligned and of a varying size, which takes the oddest CFI that compilers write. */
KEPT void terrain_realign(long size)
{
    __attribute__((aligned(128))) char aligned[128];
    char sized[size];

    __asm__ volatile("" : : "r"(aligned), "r"(sized) : "memory");
    terrain_burn();
    BARRIER();
}

VALUE terrain_realigned(VALUE self)
{
    terrain_realign(100 + (long)(sink % 100));
    return self;
}

KEPT void in_cxx(void) __asm__("_ZN6shapes6CircleIiE4areaEv");
KEPT void in_rust(void) __asm__("_ZN6shapes6square4area17h0123456789abcdefE");
KEPT void in_rust_v0(void) __asm__("_RNvNtCs1234_6shapes8triangle4area");

void in_rust_v0(void)
{
    terrain_burn();
    BARRIER();
}

void in_rust(void)
{
    in_rust_v0();
    BARRIER();
}

void in_cxx(void)
{
    in_rust();
    BARRIER();
}

VALUE terrain_mangled(VALUE self)
{
    in_cxx();
    return self;
}

static inline __attribute__((always_inline)) void inner_inlined(void)
{
    terrain_burn(); /* the call in inner_inlined */
    BARRIER();
}

static inline __attribute__((always_inline)) void outer_inlined(void)
{
    inner_inlined(); /* the call in outer_inlined */
    BARRIER();
}

VALUE terrain_inlined(VALUE self)
{
    outer_inlined(); /* the call in terrain_inlined */
    return self;
}

VALUE terrain_kernel(VALUE self, VALUE fd)
{
    static char buffer[1 << 20];

    return read(FIX2INT(fd), buffer, sizeof(buffer)) > 0 ? self : Qnil;
}

/* Loads a build of plugin.c, runs it, yields, and unloads it. Returns where it was. */
VALUE terrain_plugin(VALUE self, VALUE path, VALUE rounds)
{
    (void)self;
    void *library = dlopen(StringValueCStr(path), RTLD_NOW);
    void (*run)(long) = library ? (void (*)(long))dlsym(library, "plugin_run") : NULL;
    if (!run)
        rb_raise(rb_eLoadError, "%s", dlerror());
    run(FIX2LONG(rounds));
    if (rb_block_given_p())
        rb_yield(Qnil);
    dlclose(library);
    return ULONG2NUM((unsigned long)run);
}

/* Whether the return address that this function saved has a signature in its upper bits. */
VALUE terrain_is_signed(VALUE self)
{
    (void)self;
    void *volatile *record = __builtin_frame_address(0);
    terrain_nothing();
    return record[1] != __builtin_return_address(0) ? Qtrue : Qfalse;
}

void Init_terrain(void)
{
    VALUE module = rb_define_module("Terrain");
    rb_define_singleton_method(module, "vdso", terrain_vdso, 0);
    rb_define_singleton_method(module, "plt", terrain_plt, 0);
    rb_define_singleton_method(module, "signal", terrain_signal, 0);
    rb_define_singleton_method(module, "signal_stack", terrain_signal_stack, 0);
    rb_define_singleton_method(module, "deep", terrain_deep, 1);
    rb_define_singleton_method(module, "realigned", terrain_realigned, 0);
    rb_define_singleton_method(module, "mangled", terrain_mangled, 0);
    rb_define_singleton_method(module, "inlined", terrain_inlined, 0);
    rb_define_singleton_method(module, "kernel", terrain_kernel, 1);
    rb_define_singleton_method(module, "plugin", terrain_plugin, 2);
    rb_define_singleton_method(module, "signed?", terrain_is_signed, 0);
}
