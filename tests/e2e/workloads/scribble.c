/*
 * Scribble.start(seed) forks a child that keeps writing cycles, huge lengths and wild pointers over whatever its Ruby
 * thread leads to: the thread, the VM, control frames, methods, classes and strings. The child never returns to Ruby
 * and calls no library, so the damage cannot hurt it.
 */
#include <pthread.h>
#include <ruby.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_RANGES = 1024,
    OBJECT_WORDS = 24,
    DAMAGES = 12,
    TLS_MARGIN = 65536
};

struct memory {
    struct {
        uintptr_t start, end;
    } ranges[MAX_RANGES];
    size_t count;
    uintptr_t thread_pointer;
    uint64_t random;
};

/* The heap and anonymous mappings, where Ruby's structures are. */
static void find_ranges(struct memory *memory)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];

    while (maps && memory->count < MAX_RANGES && fgets(line, sizeof(line), maps)) {
        char *rest;
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);

        if (strncmp(rest, " rw-p", 5) != 0 || strchr(rest, '/') || strstr(rest, "[stack]"))
            continue;
        memory->ranges[memory->count].start = start;
        memory->ranges[memory->count++].end = end;
    }
    if (maps)
        fclose(maps);
}

static uint64_t next_random(struct memory *memory, uint64_t limit)
{
    memory->random = memory->random * 6364136223846793005ULL + 1442695040888963407ULL;
    return (memory->random >> 33) % limit;
}

/* The kernel itself reads the thread's control block, and kills a process that has damaged it. */
static int is_object(const struct memory *memory, uintptr_t address)
{
    if (address % 8 || address - (memory->thread_pointer - TLS_MARGIN) < 2UL * TLS_MARGIN)
        return 0;
    for (size_t i = 0; i < memory->count; i++)
        if (address >= memory->ranges[i].start && address < memory->ranges[i].end - sizeof(uintptr_t) * OBJECT_WORDS)
            return 1;
    return 0;
}

/* Follows a few random pointers from `object`, and picks a word there. */
static uintptr_t *pick_word(struct memory *memory, uintptr_t *object)
{
    for (uint64_t hops = next_random(memory, 6), tries = 0; hops > 0 && tries < 100; tries++) {
        uintptr_t next = object[next_random(memory, OBJECT_WORDS)];

        if (is_object(memory, next)) {
            object = (uintptr_t *)next;
            hops--;
        }
    }
    return &object[next_random(memory, OBJECT_WORDS)];
}

static uintptr_t bad_value(struct memory *memory, uintptr_t *word, uintptr_t *thread)
{
    switch (next_random(memory, 7)) {
    case 0:
        return (uintptr_t)(word - next_random(memory, 4));
    case 1:
        return INTPTR_MAX;
    case 2:
        return UINTPTR_MAX - 7;
    case 3:
        return next_random(memory, 1U << 31) << 16;
    case 4:
        return *pick_word(memory, thread);
    case 5:
        return *word ^ (1UL << next_random(memory, 64));
    default:
        return 0;
    }
}

/* Each round is undone, so that a reader gets as far as the next round's damage. */
static void scribble(struct memory *memory, uintptr_t *thread, uintptr_t *frames)
{
    for (;;) {
        volatile uintptr_t *words[DAMAGES];
        uintptr_t saved[DAMAGES];

        for (int i = 0; i < DAMAGES; i++) {
            uintptr_t *word = pick_word(memory, i % 4 ? frames : thread);

            words[i] = word;
            saved[i] = *word;
            *words[i] = bad_value(memory, word, thread);
        }
        for (volatile int count = 0; count < 500000; count++)
            continue;
        for (int i = DAMAGES - 1; i >= 0; i--)
            *words[i] = saved[i];
    }
}

/* A thread points at its execution context, which points back at it; the context's third word is its newest frame. */
static uintptr_t *newest_frame(const struct memory *memory, const uintptr_t *thread)
{
    for (int i = 4; i <= 6; i++) {
        const uintptr_t *context = (uintptr_t *)thread[i];

        if (is_object(memory, thread[i]) && (context[6] == (uintptr_t)thread || context[7] == (uintptr_t)thread) &&
            context[2] - context[0] < context[1] * sizeof(VALUE))
            return (uintptr_t *)context[2];
    }
    rb_raise(rb_eRuntimeError, "cannot find the execution context");
}

static VALUE start(VALUE self, VALUE seed)
{
    struct memory memory = {.thread_pointer = (uintptr_t)pthread_self(), .random = NUM2ULONG(seed)};
    uintptr_t *thread = DATA_PTR(rb_thread_current());
    sigset_t all;

    (void)self;
    find_ranges(&memory);
    uintptr_t *frames = newest_frame(&memory, thread);
    pid_t pid = fork();
    if (pid != 0)
        return INT2NUM(pid);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    scribble(&memory, thread, frames);
    return Qnil;
}

void Init_scribble(void)
{
    rb_define_singleton_method(rb_define_module("Scribble"), "start", start, 1);
}
