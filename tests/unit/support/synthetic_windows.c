#include <stdio.h>
#include <stdlib.h>

#include "store/archive/catalog.h"
#include "store/sqlite/reader.h"
#include "support/synthetic.h"

#define WINDOW (10 * NS_PER_S)
#define PERIOD (10 * NS_PER_MS)
#define SERVER "<main>@/app/bin/puma:1;Puma::Server#run@/gems/puma-6.4.2/lib/puma/server.rb:9;"
#define IDLE SERVER "c:Thread::Queue#pop"

struct window {
    struct synthetic made;
    unsigned short seed[3];
    int64_t at; /* since its start */
};

/* A timer hits some work as many times as the work is long, give or take chance. */
static void work(struct window *window, uint32_t thread, uint32_t request, const char *frames, int64_t time)
{
    struct synthetic *made = &window->made;
    uint32_t stack = synthetic_stack(made, frames);
    for (int64_t done = 0; done < time; done += PERIOD / 10) {
        if (nrand48(window->seed) % 10 == 0)
            store_add_sample(made->writer,
                             &(struct sample_event){SAMPLE_CPU, thread, stack, 0, SYNTHETIC_START + window->at + done,
                                                    PERIOD, .request = request});
    }
    synthetic_span(
        made, NULL,
        (struct span_event){thread, stack, .ticks = 1, .start = window->at, .duration = time, .request = request});
    window->at += time;
}

static void serve(struct window *window, uint32_t id, int64_t cost)
{
    static const struct resource database = {RESOURCE_TCP, 5432, "10.0.0.7", END_CALLER};
    struct synthetic *made = &window->made;
    int64_t start = window->at, wait = (1 + nrand48(window->seed) % 20000) * NS_PER_US;
    struct span_event waiting = {1, .state = THREAD_BLOCKED, .ticks = 1, .duration = wait, .request = id};

    work(window, 1, id, SERVER "Shop#show@/app/shop.rb:3;Shop#render@/app/shop.rb:12;c:String#gsub;n:memcpy",
         2 * PERIOD);
    if (id % 2)
        work(window, 1, id, SERVER "Shop#show@/app/shop.rb:4;Shop#price@/app/shop.rb:22", cost);
    waiting.start = window->at;
    store_intern_resource(made->writer, &database, &waiting.resource);
    synthetic_span(made, SERVER "Shop#show@/app/shop.rb:5;c:IO#wait_readable", waiting);
    window->at += wait;

    store_add_interval(made->writer,
                       &(struct interval_event){
                           INTERVAL_REQUEST, 1, .start = SYNTHETIC_START + start, window->at - start,
                           .labels = synthetic_stack(made, id % 2 ? "l:endpoint=cart#show" : "l:endpoint=pages#home"),
                           id});
    store_add_interval(made->writer, &(struct interval_event){INTERVAL_WAIT, 1, .start = SYNTHETIC_START + start, wait,
                                                              .parent = id, 3, .resource = database});
}

static void fill(struct window *window, const struct synthetic_shop *shop, int number)
{
    struct synthetic *made = &window->made;
    uint32_t process = synthetic_process(made, 4200, "puma");
    synthetic_thread(made, process, 4201, "web");
    uint32_t exporter = synthetic_thread(made, process, 4202, "exporter");

    for (int i = 1; i <= shop->traffic; i++) {
        serve(window, number * shop->traffic + i, shop->cost);
        int64_t next = MAX(WINDOW * i / shop->traffic, window->at);
        synthetic_span(
            made, IDLE,
            (struct span_event){1, .state = THREAD_BLOCKED, .start = window->at, .duration = next - window->at});
        window->at = next;
    }
    window->at = 0;
    if (shop->spike >= 0 && (number == shop->spike || number == shop->spike + 1))
        work(window, exporter, 0, SERVER "l:tenant=a%26b;Export#all@/app/export.rb:7", WINDOW);
    else
        synthetic_span(made, IDLE, (struct span_event){exporter, .state = THREAD_BLOCKED, .duration = WINDOW});

    bool is_major = number % 7 == 0;
    store_add_gc(made->writer,
                 &(struct gc_event){process, 1, synthetic_stack(made, SERVER "Shop#show@/app/shop.rb:3"), !is_major,
                                    is_major, .reason = "newobj", is_major ? "shady" : NULL, .start = SYNTHETIC_START,
                                    SYNTHETIC_START + PERIOD, PERIOD, PERIOD, 0, PERIOD, PERIOD});
    int64_t size = 100000000 + number % 50 * 100000;
    store_add_level(made->writer, &(struct level_event){process, SYNTHETIC_START, size, size, 500000});
}

void synthetic_write_windows(const char *directory, struct synthetic_shop shop)
{
    for (int number = 0; number < shop.count; number++) {
        int64_t start = shop.start + number * WINDOW;
        uint64_t mixed = hash_mix(start);
        struct window window = {.seed = {mixed, mixed >> 16, mixed >> 32}};
        struct strbuf image = {0};
        char path[4096];

        synthetic_begin_at(&window.made, NULL, start, true);
        fill(&window, &shop, number);
        struct store_reader *reader = synthetic_read(&window.made);
        synthetic_check(store_save(reader, &image));
        snprintf(path, sizeof(path), "%s/%s", directory, catalog_name_of(&(struct catalog_entry){.first = start}).text);
        FILE *file = fopen(path, "we");
        synthetic_check(file && fwrite(image.data, image.length, 1, file) && fclose(file) == 0 ? 0 : -errno);
        store_reader_free(reader);
        strbuf_release(&image);
    }
}
