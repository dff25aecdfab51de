#include "support/synthetic.h"

#include <stdio.h>
#include <unistd.h>

#include "store/sqlite/reader.h"

const struct module_info synthetic_libruby = {"/usr/lib/libruby.so.3.4", "0123abcd", 0x1000, 0x400000, 0x1000, 1};
const struct module_info synthetic_libc = {"/usr/lib/libc.so.6", "4567ef01", 0x2000, 0x180000, 0x2000, 0};

void synthetic_check(int result)
{
    if (result >= 0)
        return;
    fprintf(stderr, "cannot make a synthetic recording: %s\n", strerror(-result));
    abort();
}

void synthetic_begin(struct synthetic *made, const char *path)
{
    synthetic_begin_at(made, path, SYNTHETIC_UNIX_START, false);
}

void synthetic_begin_at(struct synthetic *made, const char *path, int64_t unix_start, bool has_requests)
{
    struct recording_event recording = {
        .start = SYNTHETIC_START,
        .unix_start = unix_start,
        .period = 10 * NS_PER_MS,
        .host = "example",
        .boot_id = "boot",
        .has_cpu = true,
        .has_wall = true,
        .has_gvl = true,
        .has_gc = true,
        .has_alloc = true,
        .has_requests = has_requests,
        .has_native = true,
        .has_kernel = true,
    };
    *made = (struct synthetic){.now = SYNTHETIC_START};
    synthetic_check(store_create(path, getuid(), getgid(), &made->writer));
    synthetic_check(store_put_recording(made->writer, &recording));
}

uint32_t synthetic_process(struct synthetic *made, int pid, const char *command)
{
    made->processes++;
    struct process_event process = {
        .id = made->processes,
        .pid = pid,
        .parent_pid = 1,
        .command = command,
        .ruby_version = "3.4.8",
        .directory = "/app",
        .cgroup = "/app.slice/web",
        .start = SYNTHETIC_START,
        .allocated_objects = 1000,
        .gvl_method = METHOD_SAMPLED,
        .gc_method = METHOD_SAMPLED,
        .start_time = made->processes,
        .uid = getuid(),
        .cpu = FIGURE_UNKNOWN,
    };
    synthetic_check(store_put_process(made->writer, &process));
    return process.id;
}

uint32_t synthetic_thread(struct synthetic *made, uint32_t process, int tid, const char *name)
{
    struct thread_event thread = {
        .id = ++made->threads,
        .process = process,
        .tid = tid,
        .name = name,
        .is_ruby = true,
        .is_main = !name,
        .start = SYNTHETIC_START,
        .gvl_acquisitions = FIGURE_UNKNOWN,
        .gvl_longest_wait = FIGURE_UNKNOWN,
    };
    synthetic_check(store_put_thread(made->writer, &thread));
    return thread.id;
}

static struct frame parse_frame(char *text)
{
    static const struct frame kinds[] = {
        {"j", .kind = FRAME_RUBY, .flags = FRAME_JIT},
        {"c", .kind = FRAME_CFUNC},
        {"n", .kind = FRAME_NATIVE, .module = &synthetic_libc},
        {"r", .kind = FRAME_NATIVE, .module = &synthetic_libruby},
        {"d", .kind = FRAME_NATIVE, .flags = FRAME_DISPATCH, .module = &synthetic_libruby},
        {"y", .kind = FRAME_NATIVE, .flags = FRAME_COMPILER, .module = &synthetic_libruby},
        {"k", .kind = FRAME_KERNEL},
        {"g", .kind = FRAME_GC},
        {"l", .kind = FRAME_LABELS},
    };
    struct frame frame = {.flags = *text == '[' ? FRAME_PLACEHOLDER : 0};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (text[0] == kinds[i].name[0] && text[1] == ':') {
            frame = kinds[i];
            text += 2;
            break;
        }
    }
    frame.name = strsep(&text, "@");
    char *colon = text ? strrchr(text, ':') : NULL;
    if (colon) {
        *colon = '\0';
        frame.path = text;
        frame.line = (int32_t)strtol(colon + 1, NULL, 10);
        frame.first_line = (frame.line - 1) / 10 * 10 + 1;
    }
    if (frame.module)
        frame.address = frame.module->start + hash_bytes(frame.name, strlen(frame.name)) % 0x100000;
    return frame;
}

uint32_t synthetic_stack(struct synthetic *made, const char *text)
{
    VEC(struct frame) frames = {0};
    VEC(struct frame *) pointers = {0};
    char *copy = strdup(text);
    uint32_t stack;

    for (char *rest = *text ? copy : NULL; rest;)
        synthetic_check(vec_push(&frames, parse_frame(strsep(&rest, ";"))));
    vec_each(frame, &frames)
        synthetic_check(vec_push(&pointers, frame));
    synthetic_check(store_intern_stack(made->writer, pointers.items, pointers.count, &stack));
    vec_release(&frames);
    vec_release(&pointers);
    free(copy);
    return stack;
}

void synthetic_sample(struct synthetic *made, uint32_t thread, const char *frames, int64_t weight)
{
    struct sample_event sample = {SAMPLE_CPU, thread, synthetic_stack(made, frames), 0, made->now, .weight = weight};
    synthetic_check(store_add_sample(made->writer, &sample));
    made->now += weight;
}

void synthetic_span(struct synthetic *made, const char *frames, struct span_event span)
{
    if (frames)
        span.stack = synthetic_stack(made, frames);
    span.start += SYNTHETIC_START;
    span.lock = MAX(span.lock, 1);
    if (span.state == THREAD_GVL_WAIT && !span.gvl_wait)
        span.gvl_wait = span.duration;
    if ((span.state == THREAD_RUNNING || span.state == THREAD_GC) && !span.gvl_held)
        span.gvl_held = span.duration;
    made->end = MAX(made->end, span.start + span.duration);
    synthetic_check(store_add_span(made->writer, &span));
}

void synthetic_finish(struct synthetic *made)
{
    synthetic_check(store_commit(made->writer, MAX(made->now, made->end)));
    synthetic_check(store_close(made->writer));
}

struct store_reader *synthetic_read(struct synthetic *made)
{
    struct store_reader *reader;
    synthetic_check(store_commit(made->writer, MAX(made->now, made->end)));
    synthetic_check(store_open_writer(made->writer, &reader));
    return reader;
}

struct profile *synthetic_load(struct synthetic *made, const struct profile_filter *filter)
{
    struct profile *profile;
    struct store_reader *reader = synthetic_read(made);
    synthetic_check(profile_load(&reader, 1, filter, &profile));
    store_reader_free(reader);
    return profile;
}
