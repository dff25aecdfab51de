#include "record/account/ledger.h"

#include <criterion/criterion.h>
#include <string.h>

#include "abi/ruby.h"
#include "store/sqlite/reader.h"

#define START (1000 * NS_PER_S)
#define PID 5000000 /* above any real one, so /proc has nothing to add */
#define RACTOR 0x7000

struct ledger ledger;
static const struct code_change_vec no_changes;

struct record_header ledger_header(uint32_t kind, int64_t ms)
{
    return (struct record_header){kind, PROCESS, START + MS(ms)};
}

void ledger_take(const void *record, size_t size)
{
    void *copy = malloc(size); /* of just that size, so that ASan sees a read past it */
    cr_assert_eq(account_take(ledger.account, memcpy(copy, record, size), size), 0);
    free(copy);
}

static void define_frame(char letter)
{
    struct frame_record record = {ledger_header(RECORD_FRAME, 0), KEY_NAMED | letter, .flags = RUBY_MAGIC_METHOD,
                                  .has_pc = true, .bytes = {letter}};
    record.texts[FRAME_TEXT_LABEL] = (struct text){.length = 1, .state = TEXT_COPIED};
    ledger_take(&record, offsetof(struct frame_record, bytes) + 1);
}

void ledger_define_frames(void)
{
    for (int letter = 'a'; letter <= 'z'; letter++)
        define_frame(letter);
}

static struct store_writer *new_writer(void)
{
    struct store_writer *writer;
    cr_assert_eq(store_create(NULL, 0, 0, &writer), 0);
    return writer;
}

void ledger_open_with(struct ruby_traits traits)
{
    struct recording_event recording = {START,           .period = MS(ledger.period_ms ?: PERIOD_MS),
                                        .has_cpu = true, .has_wall = true,
                                        .has_gvl = true, .has_gc = true};
    ledger.writer = new_writer();
    ledger.account = account_new(
        &recording, &(struct account_links){{ledger.sent_names, NAME_SLOTS}, .changes = &no_changes}, ledger.writer);
    cr_assert_not_null(ledger.account);

    traits.main_ractor = RACTOR;
    ledger.gc = (struct gc_reading){.count = 100, .major = 10, .allocated = 5000, .is_valid = true};
    LEDGER_TAKE(process_message, MESSAGE_PROCESS, 0, .pid = PID, .traits = traits, .gc = ledger.gc);
    for (int task = 0; task < LEDGER_TASKS; task++)
        ledger.totals[task].began = START;
    ledger_define_frames();
}

void ledger_open(void)
{
    ledger_open_with((struct ruby_traits){"3.4.0", .has_gvl = true, .has_gc = true, .has_gc_time = true,
                                          .has_gc_phase_times = true, .has_allocated = true});
}

struct stack_record *ledger_stack(int64_t ms, enum stack_source source, unsigned thread, char frame, uint8_t flags)
{
    static struct stack_record record;
    record = (struct stack_record){ledger_header(RECORD_STACK, ms),
                                   thread,
                                   thread,
                                   RACTOR,
                                   .gc = ledger.gc,
                                   .tid = thread,
                                   .value = MS(PERIOD_MS),
                                   .task_began = thread < LEDGER_TASKS ? ledger.totals[thread].began : 0,
                                   .ruby_count = 1,
                                   .source = source,
                                   .flags = flags,
                                   .words = {KEY_NAMED | frame}};
    return &record;
}

void ledger_take_stack(const struct stack_record *record)
{
    ledger_take(record, offsetof(struct stack_record, words) + record->ruby_count * sizeof(uint64_t));
}

void ledger_sample(int64_t ms, unsigned thread, char frame)
{
    struct stack_record *record = ledger_stack(ms, SOURCE_TIMER, thread, frame, SEEN_OWNS_GVL);
    for (int other = 0; other < LEDGER_TASKS; other++)
        record->waiters += ledger.last_words[other][0] == 'W';
    ledger_take_stack(record);
}

static enum task_state state_of(char letter)
{
    return letter == 'C'          ? TASK_ON_CPU
           : strchr("HF", letter) ? TASK_QUEUED
           : letter == 'Q'        ? TASK_THROTTLED
           : letter == 'T'        ? TASK_STOPPED
                                  : TASK_BLOCKED;
}

static void spend(struct task_totals *totals, char letter, int64_t time)
{
    totals->cpu += state_of(letter) == TASK_ON_CPU ? time : 0;
    totals->queued += state_of(letter) == TASK_QUEUED || state_of(letter) == TASK_THROTTLED ? time : 0;
}

static void report_task(int64_t ms, unsigned thread, const char *word)
{
    struct task_totals *totals = &ledger.totals[thread];
    char *last = ledger.last_words[thread];
    int64_t passed = START + MS(ms) - MAX(START + MS(ledger.last_tick), (int64_t)totals->began);
    bool is_same = memcmp(last, word, 2) == 0 && word[0] != 'C';
    spend(totals, last[0] ? last[0] : word[0], passed / 2);
    spend(totals, word[0], passed - passed / 2);
    totals->blocks += !is_same && state_of(word[0]) >= TASK_BLOCKED;
    memcpy(last, word, 2);

    LEDGER_TAKE(task_record, RECORD_TASK, ms, 0, thread, *totals, state_of(word[0]), is_same, false);
    struct stack_record *record = ledger_stack(ms, SOURCE_TICK, thread, word[1], 0);
    if (word[0] == 'V')
        record->thread = record->thread_object = record->ruby_count = 0;
    if (!is_same && word[0] != 'C')
        ledger_take_stack(record);
}

void ledger_begin_tick(int64_t ms, const char *threads)
{
    struct lock_record lock = {ledger_header(RECORD_LOCK, ms), .ractor = RACTOR};
    size_t count = (strlen(threads) + 1) / 3;

    for (size_t i = 0; i < count; i++) {
        if (threads[3 * i] == 'W' || threads[3 * i + 1] == '?')
            lock.threads[lock.waiter_count++] = i + 1;
        if (strchr("HCSQ", threads[3 * i]))
            lock.owner = i + 1;
    }
    LEDGER_TAKE(counters_record, RECORD_TICK_BEGIN, ms, ledger.gc);
    ledger_take(&lock, offsetof(struct lock_record, threads) + lock.waiter_count * sizeof(uint64_t));
    for (size_t i = 0; i < count; i++) {
        if (threads[3 * i] != '-')
            report_task(ms, i + 1, threads + 3 * i);
    }
    ledger.last_tick = ms;
}

void ledger_end_tick(int64_t ms, int64_t since_ms)
{
    LEDGER_TAKE(tick_end_record, RECORD_TICK_END, ms, START + MS(since_ms), MS(PERIOD_MS), .is_whole = true);
}

void ledger_tick(int64_t ms, const char *threads)
{
    ledger_begin_tick(ms, threads);
    ledger_end_tick(ms, 0);
}

void ledger_rest(int64_t ms)
{
    struct record_header rest = ledger_header(MESSAGE_AT_REST, ms);
    ledger_take(&rest, sizeof(rest));
}

void ledger_exit(int64_t ms, unsigned thread)
{
    LEDGER_TAKE(task_record, RECORD_THREAD_EXIT, ms, .tid = thread, .totals = ledger.totals[thread]);
}

void ledger_commit(int64_t ms)
{
    cr_assert_eq(account_commit(ledger.account, START + MS(ms)), 0);
}

void ledger_step(int64_t ms, unsigned thread, enum gvl_step step)
{
    LEDGER_TAKE(gvl_record, RECORD_GVL, ms, thread, thread, RACTOR, step);
}

#define KEEP(name, type)                                                                                               \
    static int keep_##name(void *rows, const struct type *event)                                                       \
    {                                                                                                                  \
        return vec_push(&((struct ledger_rows *)rows)->name, *event);                                                  \
    }

KEEP(processes, process_event)
KEEP(threads, thread_event)
KEEP(samples, sample_event)
KEEP(spans, span_event)
KEEP(intervals, interval_event)
KEEP(cycles, gc_event)

static int keep_frame(void *context, const struct frame *frame)
{
    struct ledger_rows *rows = context;
    return vec_push(&rows->frame_letters, frame->name[0]);
}

static int keep_run(void *context, uint32_t parent, const uint32_t *frames, size_t count)
{
    struct ledger_rows *rows = context;
    (void)parent;
    for (size_t i = 0; i < count; i++)
        TRY(vec_push(&rows->stack_letters, rows->frame_letters.items[frames[i] - 1]));
    return 0;
}

static int keep_loss(void *context, enum loss_kind kind, uint64_t count)
{
    ((struct ledger_rows *)context)->losses[kind] = count;
    return 0;
}

static void release_rows(struct ledger_rows *rows)
{
    vec_release(&rows->processes);
    vec_release(&rows->threads);
    vec_release(&rows->samples);
    vec_release(&rows->spans);
    vec_release(&rows->intervals);
    vec_release(&rows->cycles);
    vec_release(&rows->frame_letters);
    vec_release(&rows->stack_letters);
    *rows = (struct ledger_rows){0};
}

static void finish(int64_t ms, struct store_writer *next)
{
    static const struct store_visitor visitor = {.process = keep_processes,
                                                 .thread = keep_threads,
                                                 .frame = keep_frame,
                                                 .run = keep_run,
                                                 .interval = keep_intervals,
                                                 .sample = keep_samples,
                                                 .span = keep_spans,
                                                 .gc = keep_cycles,
                                                 .loss = keep_loss};
    struct store_reader *reader;

    release_rows(&ledger.rows);
    cr_assert_eq(account_finish(ledger.account, START + MS(ms), next), 0);
    cr_assert_eq(store_open_writer(ledger.writer, &reader), 0);
    ledger.writer = next;
    cr_assert_eq(store_scan(reader, &visitor, &ledger.rows), 0);
    store_reader_free(reader);
}

void ledger_close(int64_t ms)
{
    finish(ms, NULL);
}

void ledger_rotate(int64_t ms)
{
    finish(ms, new_writer());
}

void ledger_release(void)
{
    account_free(ledger.account);
    store_close(ledger.writer);
    release_rows(&ledger.rows);
}

const struct thread_event *ledger_thread(unsigned thread)
{
    const struct thread_event *found = NULL;
    vec_each(row, &ledger.rows.threads)
        found = row->tid == (int32_t)thread ? row : found;
    cr_assert_not_null(found);
    return found;
}

char ledger_frame(uint32_t stack)
{
    return stack ? ledger.rows.stack_letters.items[stack - 1] : '-';
}

int64_t ledger_sum(size_t field_offset, char frame)
{
    int64_t sum = 0;
    vec_each(span, &ledger.rows.spans) {
        if (!frame || ledger_frame(span->stack) == frame)
            sum += *(const int64_t *)((const char *)span + field_offset);
    }
    return sum;
}

int64_t ledger_weight(enum sample_kind kind, char frame)
{
    int64_t sum = 0;
    vec_each(sample, &ledger.rows.samples) {
        if (sample->kind == kind && (!frame || ledger_frame(sample->stack) == frame))
            sum += sample->weight;
    }
    return sum;
}
