/*
 * Records from the ring buffer, into the account and the store. The kernel vouches for their times alone: any may be
 * lost, and what they say of a VM is the target's to choose. Whatever comes, the recording must be readable, each CPU
 * sample must be stored or counted, and blame must sum to wait.
 */
#include "abi/ruby.h"
#include "abi/watch.h"
#include "base/clock.h"
#include "input.h"
#include "record/account/account.h"
#include "store/sqlite/reader.h"

#define START (1000 * NS_PER_S)
#define PID 5000000 /* above any real one, so /proc has nothing to add */

struct run {
    struct input input;
    struct account *account;
    struct store_writer *writer;
    int64_t now;
    struct gc_reading gc;
    int64_t samples_unseen, wait_unblamed;
};

union any_record {
    struct record_header header;
    struct frame_record frame;
    struct stack_record stack;
    struct counters_record counters;
    struct lock_record lock;
    struct wait_record wait;
    struct socket_record socket;
    struct fibers_record fibers;
    struct tick_end_record tick_end;
    struct gvl_record gvl;
    struct probes_record probes;
    struct fork_record fork;
    struct task_record task;
    struct object_record object;
    struct survivors_record survivors;
};

static uint64_t byte(struct run *run)
{
    return input_number(&run->input, 1);
}

/* Mostly small, so that records meet the same threads, locks and keys. */
static uint64_t word(struct run *run)
{
    uint64_t first = byte(run);
    return first == 0xff ? input_number(&run->input, 8) : first % 8;
}

static struct gc_reading next_gc(struct run *run)
{
    uint64_t how = byte(run);
    if (how & 1) {
        run->gc.count += word(run);
        run->gc.major += word(run);
        run->gc.info = input_number(&run->input, 2);
    }
    if (how & 2) {
        run->gc.mark_time += word(run) << (how & 0x10);
        run->gc.sweep_time += word(run) << (how & 0x10);
        run->gc.compactions += word(run);
        run->gc.allocated += word(run);
    }
    if (how & 4) {
        run->gc.flags = byte(run);
        run->gc.ractor = word(run);
    }
    run->gc.is_valid = !(how & 8);
    return run->gc;
}

/* Mostly the same for a tid, so that records meet the same tasks. */
static uint64_t birth_of(uint32_t tid, uint64_t how)
{
    return START + ((int64_t)(tid % 4) - 1 + (how % 32 == 31)) * 20 * NS_PER_MS;
}

static size_t make_task(struct run *run, struct task_record *task)
{
    uint64_t how = byte(run);
    task->tid = how % 4 + (how & 0x80 ? PID : 0);
    task->totals = (struct task_totals){birth_of(task->tid, how >> 2), byte(run) << 20, byte(run) << 20, byte(run) % 8};
    how = byte(run);
    task->state = how % (TASK_STATES + 1);
    task->keeps_its_stack = how & 0x80;
    return sizeof(*task);
}

static size_t make_frame(struct run *run, struct frame_record *frame)
{
    frame->key = word(run) | KEY_NAMED;
    frame->flags = (byte(run) % 8 * 0x11110000 + 1) | (byte(run) & RUBY_FLAG_FINISH);
    frame->line = frame->first_line = (int32_t)word(run);
    frame->block_depth = word(run);
    uint8_t traits = byte(run);
    frame->has_pc = frame->internal_is_c = traits & 1;
    frame->is_line_only = traits & 2;
    frame->code_key = traits & 4 ? (traits >> 4) | (traits & 8 ? KEY_NAMED : 0) : 0;
    for (struct text *text = frame->texts; text < frame->texts + FRAME_TEXTS; text++)
        *text = (struct text){.offset = word(run), .length = byte(run), .state = byte(run) % 5};
    size_t count = byte(run) % 64;
    input_fill(&run->input, frame->bytes, count);
    return offsetof(struct frame_record, bytes) + count;
}

static size_t make_stack(struct run *run, struct stack_record *stack)
{
    stack->source = byte(run) % (SOURCE_FAULT + 1);
    stack->flags = byte(run);
    stack->thread = word(run);
    stack->thread_object = word(run);
    stack->ractor = word(run);
    stack->tid = byte(run) % 4 + (stack->flags & 0x80 ? PID : 0);
    stack->value = byte(run) << (stack->source == SOURCE_TIMER ? 14 : 0);
    stack->task_began = birth_of(stack->tid, stack->flags);
    if (stack->source == SOURCE_ALLOC)
        stack->object = (union sampled_object){.serial = word(run), .slot_size = 40, .is_followed = true}.word;
    stack->waiters = stack->flags % 3;
    stack->mutex_waiters = stack->flags % 5;
    stack->gc = next_gc(run);
    stack->name_length = word(run);
    input_fill(&run->input, stack->name, stack->name_length % 8);
    stack->ruby_count = byte(run) % 4;
    stack->native_count = byte(run) % 2;

    size_t count = stack->ruby_count + stack->native_count;
    for (size_t i = 0; i < count; i++)
        stack->words[i] = word(run) | (byte(run) & 1 ? 0 : KEY_NAMED);
    return offsetof(struct stack_record, words) + count * sizeof(uint64_t);
}

static size_t make_lock(struct run *run, struct lock_record *lock)
{
    uint64_t how = byte(run);
    lock->ractor = word(run);
    lock->owner = word(run);
    lock->is_handing_over = how & 1;
    lock->has_members = how & 2;
    lock->waiter_count = how >> 2 & 3;
    lock->member_count = how >> 4 & 3;
    for (size_t i = 0; i < lock->waiter_count + lock->member_count; i++)
        lock->threads[i] = word(run);
    return offsetof(struct lock_record, threads) + (lock->waiter_count + lock->member_count) * sizeof(uint64_t);
}

static size_t make_subject(struct run *run, struct subject *subject)
{
    uint64_t how = byte(run);
    *subject = (struct subject){byte(run) % (SUBJECT_KINDS + 1), how & 3, how & 4, word(run), byte(run) % 20, {0}};
    input_fill(&run->input, subject->name, subject->length);
    return offsetof(struct subject, name) + subject->length;
}

static size_t make_wait(struct run *run, struct wait_record *wait)
{
    wait->thread = word(run);
    wait->mutex = byte(run) & 1 ? word(run) : 0;
    wait->owner = word(run);
    return offsetof(struct wait_record, subject) + make_subject(run, &wait->subject);
}

static size_t make_socket(struct run *run, struct socket_record *socket)
{
    uint64_t how = byte(run);
    *socket = (struct socket_record){socket->header,
                                     1 + how % 3,
                                     word(run),
                                     word(run),
                                     word(run),
                                     how & 0x80 ? word(run) : 0,
                                     run->now - byte(run) * NS_PER_MS,
                                     word(run),
                                     .step = byte(run) % (STEP_JOB_END + 2)};
    if (socket->step == STEP_ROUND_TRIP)
        return offsetof(struct socket_record, peer) + make_subject(run, &socket->peer);
    if (socket->step != STEP_FIRST_WRITE && socket->step != STEP_SIGHT && socket->step != STEP_JOB_NAME)
        return offsetof(struct socket_record, route);
    socket->route = (struct route){byte(run) % (ROUTE_MULTIPLEXED + 2), {byte(run), byte(run)}, {{0}}};
    input_fill(&run->input, socket->route.parts, 4);
    return offsetof(struct socket_record, route) + sizeof(socket->route);
}

static size_t make_census(struct run *run, struct fibers_record *fibers)
{
    fibers->unseen = word(run);
    fibers->group_count = byte(run) % 4;
    for (size_t i = 0; i < fibers->group_count; i++)
        fibers->counts[i] = word(run);
    return offsetof(struct fibers_record, counts) + fibers->group_count * sizeof(*fibers->counts);
}

static size_t make_object(struct run *run, struct object_record *object)
{
    *object = (struct object_record){object->header, word(run), word(run), byte(run) & 1, byte(run), {0}};
    input_fill(&run->input, object->name, 4);
    return sizeof(*object);
}

static size_t make_survivors(struct run *run, struct survivors_record *told)
{
    uint64_t how = byte(run);
    *told = (struct survivors_record){told->header, word(run), word(run), how & 1, how & 2, {{0}}};
    for (size_t i = 0; i < 4; i++)
        told->survivors[i] = (struct survivor){word(run), word(run), word(run), how >> (2 + i) & 1};
    return sizeof(*told);
}

static size_t make_body(struct run *run, union any_record *record)
{
    switch (record->header.kind) {
    case RECORD_FRAME:
        return make_frame(run, &record->frame);
    case RECORD_STACK:
        return make_stack(run, &record->stack);
    case RECORD_TICK_BEGIN:
        record->counters.gc = next_gc(run);
        return sizeof(record->counters);
    case RECORD_LOCK:
        return make_lock(run, &record->lock);
    case RECORD_SOCKET:
        return make_socket(run, &record->socket);
    case RECORD_WAIT:
        return make_wait(run, &record->wait);
    case RECORD_OBJECT:
        return make_object(run, &record->object);
    case RECORD_SURVIVORS:
        return make_survivors(run, &record->survivors);
    case RECORD_FIBERS:
        return make_census(run, &record->fibers);
    case RECORD_TICK_END:
        record->tick_end.since = run->now - byte(run) * NS_PER_MS;
        record->tick_end.period = 4 * NS_PER_MS;
        record->tick_end.is_whole = byte(run) & 1;
        record->tick_end.has_skipped_threads = run->now / NS_PER_MS % 4 == 0;
        return sizeof(record->tick_end);
    case RECORD_GVL:
        record->gvl = (struct gvl_record){record->header, word(run), word(run), word(run), byte(run) % 4};
        return sizeof(record->gvl);
    case RECORD_PROBES_SPENT:
        record->header.kind = byte(run) & 1 ? MESSAGE_PROBES_ON : RECORD_PROBES_SPENT;
        record->probes.set = byte(run) % PROBE_SETS;
        return sizeof(record->probes);
    case RECORD_FORK:
        record->fork = (struct fork_record){record->header, next_gc(run), 1, 1, PID + 1, byte(run) % 4};
        return sizeof(record->fork);
    default:
        return make_task(run, &record->task);
    }
}

/* Records of different CPUs come a little out of order. `how` may also cut one short. */
static void take_record(struct run *run, uint32_t kind, uint64_t how)
{
    static union any_record record;
    memset(&record, 0, offsetof(struct stack_record, words));
    record.header = (struct record_header){kind, 1 + (how & 1), run->now - (how & 2 ? NS_PER_MS : 0)};
    size_t whole = make_body(run, &record), size = how >= 0xf0 ? byte(run) % whole : whole;

    void *copy = malloc(size + !size); /* of just that size, so that ASan sees a read past it */
    REQUIRE(copy && account_take(run->account, memcpy(copy, &record, size), size) == 0);
    run->samples_unseen += kind == RECORD_STACK && record.stack.source == SOURCE_TIMER && size == whole;
    free(copy);
}

static int see_sample(void *context, const struct sample_event *sample)
{
    ((struct run *)context)->samples_unseen -= sample->kind == SAMPLE_CPU && !(sample->flags & STACK_NO_SAMPLE);
    return 0;
}

static int see_loss(void *context, enum loss_kind kind, uint64_t count)
{
    ((struct run *)context)->samples_unseen -= kind == LOSS_SAMPLES_RING ? (int64_t)count : 0;
    return 0;
}

static int see_span(void *context, const struct span_event *span)
{
    ((struct run *)context)->wait_unblamed += span->gvl_wait - span->gvl_blame + span->lock_wait - span->lock_blame;
    return 0;
}

static void finish(struct run *run, bool goes_on)
{
    static const struct store_visitor visitor = {.sample = see_sample, .span = see_span, .loss = see_loss};
    struct store_writer *next = NULL;
    struct store_reader *reader;

    REQUIRE(!goes_on || store_create(NULL, 0, 0, &next) == 0);
    REQUIRE(account_finish(run->account, run->now, next) == 0);
    REQUIRE(store_open_writer(run->writer, &reader) == 0);
    REQUIRE(store_scan(reader, &visitor, run) == 0);
    REQUIRE(run->samples_unseen == 0);
    REQUIRE(run->wait_unblamed == 0);
    store_reader_free(reader);
    run->writer = next;
}

static void begin(struct run *run)
{
    static uint64_t sent_names[NAME_SLOTS];
    static const struct code_change_vec no_changes;
    uint64_t lacks = byte(run);
    struct recording_event recording = {START,
                                        .period = NS_PER_MS,
                                        .has_cpu = true,
                                        .has_wall = true,
                                        .has_gvl = !(lacks & 1),
                                        .has_gc = !(lacks & 2),
                                        .has_alloc = lacks & 128,
                                        .has_retained = lacks & 128,
                                        .has_requests = true};
    struct process_message process = {
        {MESSAGE_PROCESS, 1, START},
        PID,
        .traits = {"3.4.0", 1, !(lacks & 4), true, !(lacks & 8), !(lacks & 16), true, true, true},
        .gc.is_valid = !(lacks & 32),
        .found = lacks & 64 ? START + NS_PER_MS : 0,
    };

    REQUIRE(store_create(NULL, 0, 0, &run->writer) == 0);
    run->account =
        account_new(&recording, &(struct account_links){{sent_names, NAME_SLOTS}, .changes = &no_changes}, run->writer);
    REQUIRE(run->account && account_take(run->account, &process.header, sizeof(process)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct run run = {{data, size}, .now = START + NS_PER_MS};
    int rotations = 2;

    begin(&run);
    while (run.input.size) {
        uint64_t step = byte(&run) % (RECORD_KINDS + 2), how = byte(&run);
        run.now += (int64_t)(how >> 2 & 7) * (int64_t)(how >> 2 & 7) * NS_PER_MS;
        if (step < RECORD_KINDS)
            take_record(&run, step, how);
        else if (step == RECORD_KINDS || rotations-- <= 0)
            REQUIRE(account_commit(run.account, run.now) == 0);
        else
            finish(&run, true);
    }
    finish(&run, false);
    account_free(run.account);
    return 0;
}
