#include "record/account/account.h"

#include "record/account/dossier.h"
#include "record/symbolize/native.h"

#define BLANK_COMMIT_PERIOD (10 * NS_PER_S)

/* A process may set its title or change its cgroup at any time, but mostly does so while it is young. */
#define LONGEST_UNDESCRIBED (30 * NS_PER_S)

#define STEAL_MEMORY 0.95 /* at each commit */

struct account {
    struct books books;
    struct account_links links;
    struct map dossiers; /* by process id */
    struct pool orphans; /* brief processes that no Ruby has forked */
    struct note_vec notes;
    struct account_totals totals;
    int64_t next_blank_commit;

    double host_steal;
    double sampled, counted; /* CPU time of late: by the samples' weights, and by the kernel */
};

struct account *account_new(const struct recording_event *recording, const struct account_links *links,
                            struct store_writer *writer)
{
    struct account *account = calloc(1, sizeof(*account));
    if (!account)
        return NULL;
    account->links = *links;
    account->books = (struct books){*recording, writer, .changes = links->changes};
    if (books_init(&account->books, links->sent_names, links->kernel) < 0) {
        account_free(account);
        return NULL;
    }
    store_put_recording(writer, recording);
    return account;
}

void account_free(struct account *account)
{
    if (!account)
        return;
    map_each(entry, &account->dossiers)
        dossier_free(entry->pointer);
    map_release(&account->dossiers);
    vec_release(&account->notes);
    books_release(&account->books);
    free(account);
}

struct account_totals account_totals(const struct account *account)
{
    return account->totals;
}

void account_set_steal(struct account *account, double stolen)
{
    account->host_steal = stolen;
}

static void add_loss(struct account *account, enum loss_kind kind, uint64_t count)
{
    bool is_of_samples = kind == LOSS_SAMPLES_RING || kind == LOSS_SAMPLES_QUEUE;
    account->books.has_lost_samples |= is_of_samples;
    if (is_of_samples && !account->books.recording.has_cpu)
        return;
    account->totals.lost += is_of_samples ? count : 0;
    store_add_loss(account->books.writer, kind, count);
}

static struct dossier *add_dossier(struct account *account, const struct record_header *header, pid_t pid,
                                   const struct ruby_traits *traits, const struct gc_reading *gc)
{
    struct dossier *dossier = map_get(&account->dossiers, header->process) ? NULL : calloc(1, sizeof(*dossier));
    if (!dossier || map_put(&account->dossiers, header->process, dossier) < 0) {
        free(dossier);
        return NULL;
    }
    dossier->process.traits = *traits;
    process_init(&account->books, &dossier->process, header->process, pid, (int64_t)header->time);
    gc_init(&dossier->gc, gc, dossier->process.born);
    return dossier;
}

static int take_process(struct account *account, const struct process_message *message)
{
    struct description description = message->description;
    struct dossier *dossier = add_dossier(account, &message->header, message->pid, &message->traits, &message->gc);
    if (!dossier) {
        description_release(&description);
        return -ENOMEM;
    }
    dossier->process.description = description;
    dossier->process.event.parent_pid = message->parent_pid;
    dossier->process.event.start_time = message->start_time;
    dossier->process.event.exec_count = message->exec_count;
    levels_begin(&account->books, &dossier->process, &dossier->levels, message->size, dossier->gc.live);
    return message->found ? dossier_start(&account->books, dossier, message) : 0;
}

static int take_fork(struct account *account, const struct fork_record *record)
{
    const struct dossier *parent = map_get(&account->dossiers, record->parent);
    if (!parent || map_get(&account->dossiers, record->header.process))
        return 0;
    struct dossier *dossier =
        add_dossier(account, &record->header, (pid_t)record->pid, &parent->process.traits, &record->gc);
    if (!dossier)
        return -ENOMEM;

    struct account_process *process = &dossier->process;
    dossier->parent = record->parent;
    process->event.parent_pid = parent->process.event.pid;
    process->event.start_time = record->start_time;
    process->event.exec_count = record->exec_count;
    process->code_map = parent->process.code_map;
    process->is_newborn = true;
    process->tasks.watched_since = 0;
    description_copy(&process->description, &parent->process.description);
    return 0;
}

static int take_code_map(struct books *books, struct dossier *dossier, const struct code_map_message *message)
{
    if (dossier)
        dossier->process.code_map = message->id;
    if (map_get(&books->code_maps, message->id)) {
        code_map_unref(message->map);
        return 0;
    }
    int result = map_put(&books->code_maps, message->id, message->map);
    if (result < 0)
        code_map_unref(message->map);
    return result;
}

static int take_of_process(struct account *account, struct dossier *dossier, const struct record_header *record,
                           size_t size)
{
    struct books *books = &account->books;
    const struct stack_record *stack = (const void *)record;
    if (record->kind == RECORD_STACK && stack->source == SOURCE_TIMER) {
        if (!dossier) /* the record of its fork found the ring full */
            add_loss(account, LOSS_SAMPLES_RING, 1);
        account->totals.samples += dossier && books->recording.has_cpu;
        account->sampled += (double)stack->value;
    }
    if (!dossier)
        return 0;
    int result = record->kind == RECORD_FRAME ? ruby_names_define(books->names, (const void *)record, size,
                                                                  map_get(&books->code_maps, dossier->process.code_map))
                                              : dossier_take(books, dossier, record);
    return result == -ENOMEM ? -ENOMEM : 0;
}

static size_t size_of_socket_record(const struct socket_record *record, size_t size)
{
    bool has_route = record->step == STEP_FIRST_WRITE || record->step == STEP_SIGHT || record->step == STEP_JOB_NAME;
    size_t up_to_name = offsetof(struct socket_record, peer.name);
    if (record->step == STEP_ROUND_TRIP)
        return size < up_to_name ? up_to_name : up_to_name + record->peer.length;
    return offsetof(struct socket_record, route) + (has_route ? sizeof(record->route) : 0);
}

/* How long a record must be to hold all that it says it holds. */
static size_t needed_size(const struct record_header *header, size_t size)
{
    static const size_t fixed[MESSAGE_KINDS] = {
        [RECORD_FRAME] = offsetof(struct frame_record, bytes),
        [RECORD_STACK] = offsetof(struct stack_record, words),
        [RECORD_TICK_BEGIN] = sizeof(struct counters_record),
        [RECORD_LOCK] = offsetof(struct lock_record, threads),
        [RECORD_TICK_END] = sizeof(struct tick_end_record),
        [RECORD_GVL] = sizeof(struct gvl_record),
        [RECORD_PROBES_SPENT] = sizeof(struct probes_record),
        [RECORD_FORK] = sizeof(struct fork_record),
        [RECORD_THREAD_EXIT] = sizeof(struct task_record),
        [RECORD_EXIT] = sizeof(struct task_record),
        [RECORD_TASK] = sizeof(struct task_record),
        [RECORD_TORN_DOWN] = sizeof(struct task_record),
        [RECORD_WAIT] = offsetof(struct wait_record, subject.name),
        [RECORD_FIBERS] = offsetof(struct fibers_record, counts),
        [RECORD_SOCKET] = offsetof(struct socket_record, route),
        [RECORD_OBJECT] = offsetof(struct object_record, name),
        [RECORD_SURVIVORS] = offsetof(struct survivors_record, survivors),
        [MESSAGE_PROBES_ON] = sizeof(struct probes_record),
        [MESSAGE_TASK_FOUND] = sizeof(struct task_record),
        [MESSAGE_PROCESS] = sizeof(struct process_message),
        [MESSAGE_CODE_MAP] = sizeof(struct code_map_message),
        [MESSAGE_CODE_MAP_GONE] = sizeof(struct code_map_message),
        [MESSAGE_NOTE] = sizeof(struct note_message),
        [MESSAGE_LOSS] = sizeof(struct loss_message),
    };
    const struct stack_record *stack = (const void *)header;
    const struct lock_record *lock = (const void *)header;

    if (header->kind >= MESSAGE_KINDS || size < fixed[header->kind])
        return SIZE_MAX;
    if (header->kind == RECORD_SOCKET)
        return size_of_socket_record((const void *)header, size);
    if (header->kind == RECORD_OBJECT)
        return fixed[RECORD_OBJECT] + ((const struct object_record *)header)->name_length;
    if (header->kind == RECORD_SURVIVORS)
        return fixed[RECORD_SURVIVORS] + ((const struct survivors_record *)header)->count * sizeof(struct survivor);
    if (header->kind == RECORD_WAIT)
        return fixed[RECORD_WAIT] + ((const struct wait_record *)header)->subject.length;
    if (header->kind == RECORD_FIBERS)
        return fixed[RECORD_FIBERS] + ((const struct fibers_record *)header)->group_count * sizeof(uint32_t);
    size_t words = header->kind == RECORD_STACK  ? (size_t)stack->ruby_count + stack->native_count + stack->kernel_count
                   : header->kind == RECORD_LOCK ? (size_t)lock->waiter_count + lock->member_count
                                                 : 0;
    return fixed[header->kind] + words * sizeof(uint64_t);
}

int account_take(struct account *account, const struct record_header *record, size_t size)
{
    if (size < sizeof(*record) || size < needed_size(record, size))
        return 0;
    const void *body = record;
    struct dossier *dossier = map_get(&account->dossiers, record->process);

    switch (record->kind) {
    case MESSAGE_PROCESS:
        return take_process(account, body);
    case RECORD_FORK:
        return take_fork(account, body);
    case MESSAGE_CODE_MAP:
        return take_code_map(&account->books, dossier, body);
    case MESSAGE_CODE_MAP_GONE:
        code_map_unref(map_remove(&account->books.code_maps, ((const struct code_map_message *)body)->id));
        return 0;
    case MESSAGE_NOTE:
        if (record->process && !dossier)
            return 0;
        return notes_add(dossier ? &dossier->process.notes : &account->notes, account->books.writer, body);
    case MESSAGE_LOSS:
        add_loss(account, ((const struct loss_message *)body)->kind, ((const struct loss_message *)body)->count);
        return 0;
    default:
        return take_of_process(account, dossier, record, size);
    }
}

static void describe(struct account *account, struct dossier *dossier, int64_t time)
{
    struct account_process *process = &dossier->process;
    struct description now;
    if (process->event.end || time < dossier->describe_at || !account->links.describe)
        return;
    if (account->links.describe(account->links.context, &process->event, &now))
        process->is_stale |= description_update(&process->description, &now);
    dossier->describe_at = time + MIN((time - process->born) / 2, LONGEST_UNDESCRIBED);
}

/*
 * Samples fall in stolen time, and the kernel's CPU time leaves it out, so the two tell how much of it our processes
 * met. The host's own count also has the waking of idle CPUs, but is free of chance, and so is the upper bound.
 */
static void estimate_steal(struct account *account, int64_t counted)
{
    account->counted += (double)counted;
    double excess = account->counted > 0 ? account->sampled / account->counted - 1 : 0;
    account->books.steal = 1 + MAX(MIN(excess, account->host_steal), 0);
    account->sampled *= STEAL_MEMORY;
    account->counted *= STEAL_MEMORY;
}

static int gather(struct account *account, int64_t time, bool is_final)
{
    int64_t counted = 0;
    map_each(entry, &account->dossiers) {
        struct dossier *dossier = entry->pointer, *parent = map_get(&account->dossiers, dossier->parent);
        describe(account, dossier, time);
        counted -= dossier->process.event.cpu;
        TRY(dossier_gather(&account->books, dossier, parent ? &parent->children : &account->orphans, time, is_final));
        counted += dossier->process.event.cpu;
        levels_store(&account->books, &dossier->process, &dossier->levels, account->links.read_size, dossier->gc.live,
                     dossier->process.event.end ?: time, is_final);
    }
    estimate_steal(account, counted);
    account->books.has_lost_samples = false;
    return 0;
}

static int drop_ended(struct account *account)
{
    VEC(uint32_t) ended = {0};
    int result = 0;
    map_each(entry, &account->dossiers) {
        const struct dossier *dossier = entry->pointer;
        if (result == 0 && dossier->process.event.end && dossier->is_due)
            result = vec_push(&ended, dossier->process.event.id);
    }
    vec_each(id, &ended)
        dossier_free(map_remove(&account->dossiers, *id));
    vec_release(&ended);
    return result;
}

static int commit(struct account *account, int64_t time, bool is_final, bool is_last)
{
    struct books *books = &account->books;
    ruby_names_age(books->names, time);
    map_each(entry, &books->code_maps)
        native_rest(entry->pointer, time);
    TRY(gather(account, time, is_final));
    dossier_settle_pool(books, &account->orphans, is_last);
    map_each(entry, &account->dossiers)
        dossier_settle(books, entry->pointer, is_last);
    map_each(entry, &account->dossiers)
        TRY(dossier_store(books, entry->pointer, time, is_final));
    TRY(drop_ended(account));
    return store_commit(books->writer, time);
}

int account_commit(struct account *account, int64_t time)
{
    /* A blank recording changes in its length alone, which is not worth a write each second. */
    if (account->dossiers.count == 0 && store_is_blank(account->books.writer) && time < account->next_blank_commit)
        return 0;
    account->next_blank_commit = time + BLANK_COMMIT_PERIOD;
    return commit(account, time, false, false);
}

int account_finish(struct account *account, int64_t time, struct store_writer *next)
{
    struct books *books = &account->books;
    int result = commit(account, time, true, !next);
    if (!next)
        return result;

    struct store_writer *previous = books->writer;
    books->writer = next;
    books->recording.unix_start = clock_read(CLOCK_REALTIME) - (clock_now() - time);
    books->recording.start = time;
    store_put_recording(next, &books->recording);
    notes_store(&account->notes, next);
    map_each(entry, &account->dossiers)
        dossier_carry_over(books, entry->pointer, previous);
    return result;
}
