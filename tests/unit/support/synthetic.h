/*
 * Makes recordings without profiling anything. Any failure aborts.
 *
 *     struct synthetic made;
 *     synthetic_begin(&made, NULL);
 *     uint32_t thread = synthetic_thread(&made, synthetic_process(&made, 100, "app"), 101, "worker");
 *     synthetic_sample(&made, thread, "<main>@/app/a.rb:1;App#run@/app/a.rb:7;c:Array#each;n:malloc", 10 * NS_PER_MS);
 *     struct profile *profile = synthetic_load(&made, NULL);
 *
 * A stack is frames joined by semicolons, root first. A frame is [KIND:]NAME[@PATH:LINE], where KIND is none for Ruby,
 * j (JIT code), c (C method), n (native, in libc), r (native, in libruby), d (dispatch), y (JIT compiler), k (kernel),
 * g (GC) or l (labels). A Ruby method begins on the first line of its ten: line 27 is in a method that begins on 21.
 */
#pragma once

#include "base/clock.h"
#include "report/model/profile.h"
#include "store/sqlite/writer.h"

#define SYNTHETIC_START (1000 * NS_PER_S) /* on the monotonic clock */
#define SYNTHETIC_UNIX_START (1790000000 * NS_PER_S)

struct synthetic {
    struct store_writer *writer;
    int64_t now; /* on the monotonic clock. A sample is taken at it, then adds its weight to it */
    int64_t end; /* of the last span */
    uint32_t processes, threads;
};

/* A NULL path is memory. It claims every metric, at 100 Hz. */
void synthetic_begin(struct synthetic *made, const char *path);

void synthetic_begin_at(struct synthetic *made, const char *path, int64_t unix_start, bool has_requests);

uint32_t synthetic_process(struct synthetic *made, int pid, const char *command);
uint32_t synthetic_thread(struct synthetic *made, uint32_t process, int tid, const char *name);
uint32_t synthetic_stack(struct synthetic *made, const char *text);
void synthetic_sample(struct synthetic *made, uint32_t thread, const char *frames, int64_t weight);

/* `span.start` counts from the start of the recording. A wait for the GVL, or a run, gets its gvl_wait or gvl_held. */
void synthetic_span(struct synthetic *made, const char *frames, struct span_event span);

/* One of these three ends it: the first for a file, the others for memory. */
void synthetic_finish(struct synthetic *made);
struct store_reader *synthetic_read(struct synthetic *made);
struct profile *synthetic_load(struct synthetic *made, const struct profile_filter *filter);

/* Ready-made contents, in synthetic_kinds.c. */

/* Two Puma workers of five threads under load: deep stacks, the GVL, GC, labels, every metric. Always the same. */
void synthetic_add_rails(struct synthetic *made, size_t samples);

/* Each of `synthetic_hostile_names` (ended by NULL) as a frame, path, command, thread name, label and note.
 * Each process also has a thread without samples. */
void synthetic_add_hostile(struct synthetic *made);
extern const char *const synthetic_hostile_names[];

/* One sample and one span at the depth limit. */
void synthetic_add_deepest(struct synthetic *made);

/*
 * An agent's windows of ten seconds, in synthetic_windows.c: a shop with two endpoints that asks a database. In window
 * number `spike` and the next, a second thread runs Export#all. `traffic` is requests a window, and `cost` what
 * Shop#price takes in each.
 */
struct synthetic_shop {
    int64_t start; /* since 1970 */
    int count, spike, traffic;
    int64_t cost;
};

void synthetic_write_windows(const char *directory, struct synthetic_shop shop);

void synthetic_check(int result);

extern const struct module_info synthetic_libruby, synthetic_libc;
