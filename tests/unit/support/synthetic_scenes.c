#include "support/synthetic_scenes.h"

#include <stdio.h>

#define MS NS_PER_MS
#define STEP (100 * MS)

struct text {
    char text[128];
};

static struct text join(const char *before, const char *name, const char *after)
{
    struct text joined;
    snprintf(joined.text, sizeof(joined.text), "%s%s%s", before, name, after);
    return joined;
}

static uint32_t add_tenant_process(struct synthetic *made, int pid, const char *name, int64_t start)
{
    struct text command = join("server ", name, ""), place = join("/srv/", name, ""), note = join("Of ", name, ".");
    struct process_event process = {
        .id = ++made->processes,
        .pid = pid,
        .command = command.text,
        .ruby_version = name,
        .directory = place.text,
        .cgroup = place.text,
        .container_id = name,
        .pod_uid = name,
        .systemd_unit = name,
        .start = SYNTHETIC_START + start,
        .gvl_method = METHOD_PROBES,
        .gc_method = METHOD_PROBES,
        .cpu = FIGURE_UNKNOWN,
    };
    synthetic_check(store_put_process(made->writer, &process));
    synthetic_check(store_put_note(made->writer, &(struct note_event){process.id, NOTE_GC, note.text, 0}));
    return process.id;
}

static uint32_t tenant_stack(struct synthetic *made, const char *name, const char *work)
{
    struct text labels = join("tenant=", name, ""), method = join("Tenant#", name, ""), leaf = join(name, "_", work);
    struct text source = join("/srv/", name, ".rb"), library = join("/lib/", name, ".so");
    struct module_info module = {library.text, "00ff", 0x1000, 0x2000, 0x1000, true};
    struct frame *frames[] = {
        &(struct frame){"<main>", "/srv/main.rb", .line = 1},
        &(struct frame){labels.text, .kind = FRAME_LABELS},
        &(struct frame){method.text, source.text, .line = 2, .first_line = 1},
        &(struct frame){leaf.text, .kind = FRAME_NATIVE, .module = &module, .address = 0x1234},
    };
    uint32_t stack;
    synthetic_check(store_intern_stack(made->writer, frames, ARRAY_SIZE(frames), &stack));
    return stack;
}

/* It runs, waits for the GVL twice, and sleeps. The first wait and the collection have stacks that nothing else has. */
static void add_tenant(struct synthetic *made, const char *name, uint32_t process, uint32_t thread)
{
    struct store_writer *writer = made->writer;
    int64_t now = made->now, start = now - SYNTHETIC_START;
    uint32_t stack = tenant_stack(made, name, "runs");
    for (enum sample_kind kind = SAMPLE_CPU; kind <= SAMPLE_ALLOC; kind++)
        synthetic_check(
            store_add_sample(writer, &(struct sample_event){kind, thread, stack, 0, now + 1, STEP, .request = 0}));
    synthetic_span(made, NULL, (struct span_event){thread, stack, .start = start, .duration = STEP, .gvl_blame = STEP});
    synthetic_span(made, NULL,
                   (struct span_event){thread, stack, 0, THREAD_GVL_WAIT, .start = start + STEP, .duration = 3 * STEP});
    synthetic_span(
        made, NULL,
        (struct span_event){thread, stack, 0, THREAD_BLOCKED, .start = start + 4 * STEP, .duration = 6 * STEP});

    const struct resource gvl = {RESOURCE_GVL, .number = 1};
    const struct interval_event intervals[] = {
        {INTERVAL_GVL_HOLD, thread, 0, now, STEP, .resource = gvl},
        {INTERVAL_GVL_WAIT, thread, tenant_stack(made, name, "waits"), now + STEP, 2 * STEP, .resource = gvl},
        {INTERVAL_GVL_WAIT, thread, 0, now + 3 * STEP, STEP, .resource = gvl},
    };
    for (size_t i = 0; i < ARRAY_SIZE(intervals); i++)
        synthetic_check(store_add_interval(writer, &intervals[i]));
    synthetic_check(store_add_gc(writer, &(struct gc_event){process, thread, tenant_stack(made, name, "collects"),
                                                            .major = 1, .reason = name, .major_by = name,
                                                            .start = now + 1, .end = now + 1000}));
    made->now += NS_PER_S;
}

void scene_add_tenants(struct synthetic *made)
{
    uint32_t gamma = add_tenant_process(made, 7100, "gamma", 0), sigma = add_tenant_process(made, 7200, "sigma", 0);
    add_tenant(made, "gamma", gamma, synthetic_thread(made, gamma, 7101, "gamma"));
    add_tenant(made, "beta", sigma, synthetic_thread(made, sigma, 7202, "beta"));
    uint32_t thread = synthetic_thread(made, sigma, 7201, "sigma");
    add_tenant(made, "alpha", sigma, thread);
    synthetic_check(store_add_gc(made->writer, &(struct gc_event){sigma, .major = 1, .reason = "zeta",
                                                                  .major_by = "zeta", .start = made->now + STEP}));
    add_tenant(made, "mine", sigma, thread);

    struct thread_event late = {
        ++made->threads,   add_tenant_process(made, 7300, "delta", 4 * NS_PER_S), 7301, "delta", .is_ruby = true,
        .start = made->now};
    synthetic_check(store_put_thread(made->writer, &late));
    add_tenant(made, "delta", late.process, late.id);
    synthetic_check(store_put_note(
        made->writer, &(struct note_event){0, NOTE_REFUSED, "Process 7400 was not profiled: epsilon.", 7400}));
}

#define WORK "<main>@/app/server.rb:1;Job#perform@/app/job.rb:12"

/* A CPU sample and the span that it gives. */
static void add_run(struct synthetic *made, uint32_t thread, const char *frames, int64_t weight)
{
    synthetic_span(made, frames,
                   (struct span_event){thread, .ticks = 1, .start = made->now - SYNTHETIC_START, .duration = weight});
    synthetic_sample(made, thread, frames, weight);
}

static void add_busy_thread(struct synthetic *made, uint32_t thread)
{
    for (int i = 0; i < 50; i++) {
        add_run(made, thread, WORK ";Job#parse@/app/job.rb:23", 5 * MS);
        add_run(made, thread, i % 2 ? WORK ";j:Job#render@/app/job.rb:33" : WORK ";Job#render@/app/job.rb:34", 15 * MS);
    }
    const struct span_event spans[] = {
        {.state = THREAD_GVL_WAIT, .ticks = 10, .start = 1000 * MS, .duration = STEP},
        {.state = THREAD_RUN_QUEUE, .ticks = 1, .start = 1100 * MS, .duration = STEP},
        {.state = THREAD_THROTTLED, .ticks = 1, .start = 1200 * MS, .duration = STEP},
        {.state = THREAD_STOPPED, .ticks = 1, .start = 1300 * MS, .duration = STEP},
        {.state = THREAD_UNKNOWN, .flags = STACK_NO_SAMPLE, .start = 1400 * MS, .duration = STEP},
        {.state = THREAD_BLOCKED, .ticks = 4, .start = 1600 * MS, .duration = 4 * STEP},
        {.state = THREAD_RUNNING_FREE, .ticks = 1, .start = 1920 * MS, .duration = STEP},
    };
    for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
        struct span_event span = spans[i];
        span.thread = thread;
        synthetic_span(made, span.state == THREAD_UNKNOWN ? "[unknown]" : WORK ";c:IO#read", span);
    }
    synthetic_check(store_add_interval(made->writer,
                                       &(struct interval_event){INTERVAL_GVL_WAIT, thread, synthetic_stack(made, WORK),
                                                                SYNTHETIC_START + 1030 * MS, 40 * MS,
                                                                .resource = {RESOURCE_GVL, .number = 1}}));
}

static void add_brief_threads(struct synthetic *made, uint32_t process)
{
    for (int i = 0; i < 2; i++) {
        struct thread_event green = {++made->threads, process, .is_ruby = true, .start = made->now,
                                     .end = made->now + 50 * MS};
        synthetic_check(store_put_thread(made->writer, &green));
        add_run(made, green.id, WORK, 50 * MS);
    }
    struct thread_event brief = {++made->threads, process, 5203, "brief", .is_ruby = true, .is_estimated = true};
    brief.start = made->now + 60 * MS;
    brief.end = brief.start + 3 * MS;
    synthetic_check(store_put_thread(made->writer, &brief));
    add_run(made, brief.id, WORK, 50 * MS);
}

static void add_boot(struct synthetic *made, uint32_t thread)
{
    static const char *const stacks[] = {
        "<main>@/app/boot.rb:1;c:Kernel#require;<top (required)>@/app/lib/slow.rb:3",
        "<main>@/app/boot.rb:1;c:Kernel#require;<top (required)>@/app/lib/slow.rb:4",
        "<main>@/app/boot.rb:2;c:Kernel#require;<top (required)>@/app/lib/fast.rb:3",
        "<main>@/app/boot.rb:3;Object#helper@/app/lib/one.rb:2",
        "<main>@/app/boot.rb:3;Object#helper@/app/lib/other.rb:12;n:malloc;k:malloc",
        "<main>@/app/boot.rb:4;j:Object#leaf@/app/lib/one.rb:0",
        "n:start_thread",
        "",
    };
    struct sample_event starting = {SAMPLE_CPU,      thread,    synthetic_stack(made, "[starting]"),
                                    STACK_NO_SAMPLE, made->now, .weight = 4 * STEP};
    synthetic_check(store_add_sample(made->writer, &starting));
    for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
        add_run(made, thread, stacks[i], 10 * MS);
}

void scene_add_states(struct synthetic *made)
{
    struct span_event asleep = {synthetic_thread(made, synthetic_process(made, 5100, "master"), 5100, NULL),
                                .state = THREAD_BLOCKED, .ticks = 200, .duration = 2 * NS_PER_S};
    synthetic_span(made,
                   "<main>@/app/bin/puma:1;Puma::Cluster#run@/usr/lib/ruby/gems/3.4.0/gems/puma-6.4.2/lib/puma/"
                   "cluster.rb:440;c:IO#wait_readable",
                   asleep);

    uint32_t worker = synthetic_process(made, 5200, "worker");
    add_busy_thread(made, synthetic_thread(made, worker, 5201, "busy"));
    add_brief_threads(made, worker);
    add_boot(made, synthetic_thread(made, synthetic_process(made, 5300, "boot"), 5300, NULL));
    made->end = 0;
    made->now = SYNTHETIC_START + 2 * NS_PER_S;
}
