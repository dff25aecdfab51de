/* A library for Terrain.plugin. Builds differ in the name WORK of its one hidden function, and in that one's frame. */
#ifndef WORK
#define WORK plugin_work
#endif
#ifndef FRAME
#define FRAME 16
#endif

static __attribute__((noinline)) void WORK(long rounds)
{
    volatile char frame[FRAME];

    for (long i = 0; i < rounds; i++)
        frame[i % 16] = (char)i;
    (void)frame;
}

void plugin_run(long rounds)
{
    WORK(rounds);
    __asm__ volatile("" ::: "memory");
}
