/* An extension whose call order is known: chain.rb goes through it from Ruby to C and back, three times. */
#include <ruby.h>

/* The barrier after a call keeps it from becoming a jump. */
#define KEPT __attribute__((noinline))
#define BARRIER() __asm__ volatile("" ::: "memory")

static volatile unsigned long sink;

KEPT void chain_burn(long rounds)
{
    for (long i = 0; i < rounds; i++)
        sink += i;
}

KEPT VALUE chain_callback(VALUE receiver, ID method)
{
    VALUE result = rb_funcall(receiver, method, 0);
    BARRIER();
    return result;
}

KEPT VALUE chain_walk(VALUE (*visit)(VALUE, ID), VALUE receiver, ID method)
{
    VALUE result = visit(receiver, method);
    BARRIER();
    return result;
}

VALUE chain_call(VALUE self, VALUE receiver, VALUE method)
{
    (void)self;
    VALUE result = chain_walk(chain_callback, receiver, SYM2ID(method));
    BARRIER();
    return result;
}

KEPT VALUE chain_yield(VALUE argument)
{
    VALUE result = rb_yield(argument);
    BARRIER();
    return result;
}

/* Swallows whatever the block raises. */
VALUE chain_protect(VALUE self)
{
    int state;
    rb_protect(chain_yield, self, &state);
    rb_set_errinfo(Qnil);
    return Qnil;
}

VALUE chain_leaf(VALUE self, VALUE rounds)
{
    chain_burn(FIX2LONG(rounds));
    BARRIER();
    return self;
}

void Init_chain(void)
{
    VALUE module = rb_define_module("Native");
    rb_define_singleton_method(module, "call", chain_call, 2);
    rb_define_singleton_method(module, "protect", chain_protect, 0);
    rb_define_singleton_method(module, "leaf", chain_leaf, 1);
}
