#include <stdio.h>

#include "store/sqlite/reader.h"
#include "support/synthetic.h"

const char *const synthetic_hostile_names[] = {
    "</script><img src=x onerror=alert(1)><!--",
    "quotes \" ' ` \\ &amp; ]]>",
    "semi;colon",
    "line\nbreak\r\ttab",
    "\033[2J\033]0;title\a\302\23331m",
    "invalid \xff\xfe utf-8 \xe3\x81",
    "ends in a number 3",
    "%s%n'); DROP TABLE frame; --",
    "\xe6\x97\xa5\xe6\x9c\xac\xe8\xaa\x9e \xf0\x9f\x92\x8e \xe2\x80\xa8",
    NULL,
};

/* Ten milliseconds of every metric. */
static void add_everything(struct synthetic *made, uint32_t thread, uint32_t stack)
{
    int64_t step = 10 * NS_PER_MS, start = made->now - SYNTHETIC_START;
    for (enum sample_kind kind = SAMPLE_CPU; kind <= SAMPLE_ALLOC; kind++)
        store_add_sample(made->writer, &(struct sample_event){kind, thread, stack, 0, made->now, .weight = step});
    synthetic_span(made, NULL,
                   (struct span_event){thread, stack, .ticks = 1, .start = start, .duration = step, .gvl_blame = step});
    synthetic_span(
        made, NULL,
        (struct span_event){thread, stack, 0, THREAD_GVL_WAIT, 1, 1, .start = start + step, .duration = step});
    made->now += 2 * step;
}

void synthetic_add_hostile(struct synthetic *made)
{
    for (int i = 0; synthetic_hostile_names[i]; i++) {
        const char *name = synthetic_hostile_names[i];
        char labels[256];
        snprintf(labels, sizeof(labels), "key=%s", name);
        struct module_info module = {name, "00ff", 0x1000, 0x2000, 0x1000, 0};
        struct frame *frames[] = {
            &(struct frame){"<main>", "/app/main.rb", .line = 1},
            &(struct frame){labels, .kind = FRAME_LABELS},
            &(struct frame){name, name, .line = i ? i : -5, .first_line = 1},
            &(struct frame){name, .kind = FRAME_NATIVE, .module = &module, .address = 0x1234},
        };
        uint32_t stack, process = synthetic_process(made, 100 + i, name);
        uint32_t thread = synthetic_thread(made, process, 100 + i, name);
        synthetic_check(store_intern_stack(made->writer, frames, ARRAY_SIZE(frames), &stack));
        store_put_note(made->writer, &(struct note_event){process, NOTE_GC, name, 0});
        store_add_gc(made->writer, &(struct gc_event){process, thread, stack, .major = 1, .reason = name,
                                                      .major_by = name, .start = made->now, .end = made->now + 1000});
        add_everything(made, thread, stack);
        synthetic_thread(made, process, 200 + i, "without samples");
    }
}

void synthetic_add_deepest(struct synthetic *made)
{
    static struct frame *frames[STORE_MAX_DEPTH];
    struct frame ping = {"Deep#ping", "/app/deep.rb", .line = 3, .first_line = 2};
    struct frame pong = {"Deep#pong", "/app/deep.rb", .line = 7, .first_line = 6};
    uint32_t stack;
    for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
        frames[i] = i % 2 ? &pong : &ping;
    synthetic_check(store_intern_stack(made->writer, frames, ARRAY_SIZE(frames), &stack));
    memset((void *)frames, 0, sizeof(frames));
    add_everything(made, synthetic_thread(made, synthetic_process(made, 100, "deep"), 100, NULL), stack);
}

/*
 * The Rails-like program is a fixed call graph in layers, through which each sample takes a random path. It rarely
 * forks near the root and often near the leaf, and one branch of each fork is the likelier.
 */
enum {
    TRUNK = 70, /* the server and its middleware */
    LAYERS = 220,
    WIDTH = 64,
    BRANCHES = 3,
    NATIVES = 4096,
    WORKERS = 2,
    THREADS = 5,
};

struct rails {
    struct synthetic *made;
    uint64_t random;
    struct intern text;
    struct frame ruby[LAYERS][WIDTH][BRANCHES], native[NATIVES], labels[4];
    uint32_t threads[WORKERS][THREADS], holder[WORKERS], parked[WORKERS][THREADS];
};

static uint32_t roll(struct rails *rails, uint32_t sides)
{
    return hash_mix(++rails->random) % sides;
}

static const char *keep(struct rails *rails, const char *text)
{
    uint32_t id;
    synthetic_check(intern_string(&rails->text, text, &id));
    return intern_value(&rails->text, id);
}

static void make_method(struct rails *rails, int layer, int column)
{
    static const char *const owners[][2] = {
        {"Issue", "/app/app/models"},
        {"ActiveRecord::Relation", "/usr/lib/ruby/gems/3.4.0/gems/activerecord-7.2.2/lib/active_record"},
        {"ActionView::Helpers::Tag", "/usr/lib/ruby/gems/3.4.0/gems/actionview-7.2.2/lib/action_view"},
        {"ActiveSupport::Callbacks", "/usr/lib/ruby/gems/3.4.0/gems/activesupport-7.2.2/lib/active_support"},
        {"Rack::Middleware", "/usr/lib/ruby/gems/3.4.0/gems/rack-3.1.8/lib/rack"},
        {"Set", "/usr/lib/ruby/3.4.0"},
        {"Array", NULL},
    };
    const char *const *owner = owners[layer < TRUNK ? 4 : roll(rails, ARRAY_SIZE(owners))];
    char name[128], path[256];
    snprintf(name, sizeof(name), "%s#step_%d_%d", owner[0], layer, column);
    snprintf(path, sizeof(path), "%s/part_%d.rb", owner[1] ? owner[1] : "", layer);
    uint8_t flags = owner[1] && roll(rails, 8) == 0 ? FRAME_JIT : 0;
    for (int branch = 0; branch < BRANCHES; branch++) {
        struct frame ruby = {keep(rails, name), keep(rails, path), column * 10 + 2 + branch, column * 10 + 1,
                             .flags = flags};
        rails->ruby[layer][column][branch] = owner[1] ? ruby : (struct frame){ruby.name, .kind = FRAME_CFUNC};
    }
}

static void make_program(struct rails *rails)
{
    static const char *const endpoints[] = {"endpoint=issues%23index", "endpoint=issues%23show", "endpoint=wiki%23show",
                                            "endpoint=projects%23index"};
    for (int i = 0; i < LAYERS * WIDTH; i++)
        make_method(rails, i / WIDTH, i % WIDTH);
    for (size_t i = 0; i < ARRAY_SIZE(endpoints); i++)
        rails->labels[i] = (struct frame){endpoints[i], .kind = FRAME_LABELS};
    for (int i = 0; i < NATIVES; i++) {
        char name[64];
        int function = i / 8;
        bool is_kernel = function % 16 == 0, is_libc = function % 4 == 1;
        snprintf(name, sizeof(name), "%s_%d", is_kernel ? "sys_call" : is_libc ? "mem_op" : "rb_func", function);
        rails->native[i] = (struct frame){keep(rails, name), .kind = is_kernel ? FRAME_KERNEL : FRAME_NATIVE};
        if (is_kernel)
            continue;
        rails->native[i].module = is_libc ? &synthetic_libc : &synthetic_libruby;
        rails->native[i].address = 0x10000 + 16 * i;
        rails->native[i].flags = function % 4 == 2 ? FRAME_DISPATCH : 0;
    }
}

static uint32_t take_path(struct rails *rails, bool is_in_gc)
{
    static struct frame marking;
    struct frame *frames[LAYERS + 8];
    uint32_t count = 0, column = 0, stack;
    uint64_t place = 0;
    for (int layer = 0; layer < LAYERS; layer++) {
        if (layer == TRUNK) {
            column = roll(rails, ARRAY_SIZE(rails->labels));
            frames[count++] = &rails->labels[column];
        }
        place = hash_mix(layer * WIDTH + column + 1);
        bool forks = layer >= TRUNK && place % 16 == 0;
        uint32_t branch = forks && roll(rails, 3) == 0 ? 1 + roll(rails, BRANCHES - 1) : 0;
        frames[count++] = &rails->ruby[layer][column][branch];
        if (layer > 2 * TRUNK && roll(rails, 64) == 0)
            break;
        column = layer < TRUNK ? 0 : hash_mix(place + branch) % WIDTH;
    }
    marking = (struct frame){"(GC marking)", .kind = FRAME_GC};
    if (is_in_gc)
        frames[count++] = &marking;
    for (uint32_t depth = roll(rails, 4); depth > 0; depth--) {
        place = hash_mix(place) + roll(rails, 2);
        frames[count++] = &rails->native[place % NATIVES];
        if (frames[count - 1]->kind == FRAME_KERNEL)
            break;
    }
    synthetic_check(store_intern_stack(rails->made->writer, frames, count, &stack));
    return stack;
}

/* One tick of one worker: a thread holds the GVL, the next three wait for it, and the last is blocked. */
static void add_tick(struct rails *rails, int worker, int64_t step)
{
    struct synthetic *made = rails->made;
    bool is_in_gc = roll(rails, 12) == 0;
    if (roll(rails, 6) == 0)
        rails->holder[worker] = (rails->holder[worker] + 1) % THREADS;
    uint32_t holder = rails->holder[worker], thread = rails->threads[worker][holder];
    uint32_t stack = rails->parked[worker][holder] = take_path(rails, is_in_gc);

    store_add_sample(made->writer, &(struct sample_event){SAMPLE_CPU, thread, stack, 0, made->now, .weight = step});
    if (roll(rails, 20) == 0)
        store_add_sample(made->writer,
                         &(struct sample_event){SAMPLE_ALLOC, thread, stack, 0, made->now, .weight = 40000});
    if (is_in_gc) {
        bool is_major = roll(rails, 8) == 0;
        store_add_sample(made->writer, &(struct sample_event){SAMPLE_GC, thread, stack, 0, made->now, .weight = step});
        store_add_gc(made->writer, &(struct gc_event){worker + 1, thread, stack, !is_major, is_major, 0, "newobj",
                                                      is_major ? "shady" : NULL, false, made->now, made->now + step,
                                                      step, step, 0, step, .longest_pause = step});
        rails->parked[worker][holder] = take_path(rails, false);
    }
    for (uint32_t behind = 0; behind < THREADS; behind++) {
        uint32_t index = (holder + behind) % THREADS;
        enum thread_state running = is_in_gc ? THREAD_GC : THREAD_RUNNING;
        struct span_event span = {
            .thread = rails->threads[worker][index],
            .stack = behind ? rails->parked[worker][index] : stack,
            .state = behind == 0            ? running
                     : behind < THREADS - 1 ? THREAD_GVL_WAIT
                                            : THREAD_BLOCKED,
            .ticks = 1,
            .start = made->now - SYNTHETIC_START,
            .duration = step,
            .gvl_blame = behind ? 0 : (THREADS - 2) * step,
        };
        synthetic_span(made, NULL, span);
    }
}

void synthetic_add_rails(struct synthetic *made, size_t samples)
{
    struct rails *rails = calloc(1, sizeof(*rails));
    int64_t step = 10 * NS_PER_MS;
    if (!rails)
        abort();
    rails->made = made;
    make_program(rails);
    for (int worker = 0; worker < WORKERS; worker++) {
        char name[64];
        snprintf(name, sizeof(name), "puma: cluster worker %d", worker);
        uint32_t process = synthetic_process(made, 4200 + 100 * worker, name);
        for (int i = 0; i < THREADS; i++) {
            snprintf(name, sizeof(name), "puma srv tp %03d", i + 1);
            rails->threads[worker][i] = synthetic_thread(made, process, 4201 + 100 * worker + i, name);
            rails->parked[worker][i] = take_path(rails, false);
        }
        struct span_event idle = {synthetic_thread(made, process, 4200 + 100 * worker, NULL), .state = THREAD_BLOCKED,
                                  .duration = (int64_t)(samples / WORKERS) * step};
        synthetic_span(made, "<main>@/app/bin/puma:1;c:Thread#join;n:pthread_cond_wait;k:schedule", idle);
    }
    for (size_t tick = 1; tick <= samples / WORKERS; tick++) {
        for (int worker = 0; worker < WORKERS; worker++)
            add_tick(rails, worker, step);
        made->now += step;
        if (tick % 100 == 0)
            synthetic_check(store_commit(made->writer, made->now));
    }
    intern_release(&rails->text);
    free(rails);
}
