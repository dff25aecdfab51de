/* What a JIT compiler does for each block that it writes: it makes a page writable, and then executable again. */
#include <ruby.h>

#include <sys/mman.h>

static VALUE flip(VALUE self, VALUE count)
{
    char *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (page == MAP_FAILED)
        rb_sys_fail("mmap");
    for (long left = NUM2LONG(count); left > 0; left--) {
        mprotect(page, 1, PROT_READ | PROT_WRITE);
        *page = (char)left;
        mprotect(page, 1, PROT_READ | PROT_EXEC);
    }
    munmap(page, 1);
    return self;
}

void Init_protect(void)
{
    rb_define_singleton_method(rb_define_module("Protect"), "flip", flip, 1);
}
