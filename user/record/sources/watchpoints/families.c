/*
 * The source of allocation samples (bpf/alloc.bpf.c). A fork inherits its parent's watchpoints, and so is sampled from
 * its first object. A family is the processes that share them in this way, and they stay until its last one has ended.
 */
#include "base/containers/map.h"
#include "base/log.h"
#include "inspect/proc/memory.h"
#include "inspect/process/obstacle.h"
#include "record/sources/source.h"
#include "record/sources/watchpoints/switcher.h"

struct family {
    struct allocations allocations;
    uint64_t vm_address;
    int64_t watched_since;
    size_t members;
};

struct families {
    struct session_state *state;
    struct switcher switcher;
    struct watch *watches;
    struct family *all[MAX_WATCHES]; /* by the index of its watch */
    struct map members;              /* the family of each process id */
};

/* The family whose watchpoints a fork may have. Its parent may have ended already, but has left it its addresses. */
static struct family *family_of_parent(const struct families *families, const struct process *process)
{
    struct family *family = process->parent ? map_get(&families->members, process->parent) : NULL;
    for (size_t i = 0; !family && process->parent && i < MAX_WATCHES; i++) {
        if (families->all[i] && families->all[i]->vm_address == process->vm.address)
            family = families->all[i];
    }
    return family;
}

static void dissolve(struct families *families, struct family *family)
{
    switcher_remove(&families->switcher, &family->allocations);
    allocations_release(&family->allocations);
    families->all[family->allocations.watchpoint.watch] = NULL;
    free(family);
}

/* Returns -EAGAIN if there is no room, or another error and perhaps its cause. */
static int found(struct families *families, pid_t pid, const struct process *process, struct family **out,
                 const char **cause)
{
    const struct session_state *state = families->state;
    uint64_t first_word;
    *cause = obstacle_to_allocations(pid, &process->vm, &first_word).cause;
    if (!*cause && programs_fd(state->programs, "on_refill") < 0)
        *cause = "the kernel refuses its BPF program";
    if (*cause)
        return -ENOTSUP;

    uint32_t index = 0;
    while (index < MAX_WATCHES && families->all[index])
        index++;
    if (index == MAX_WATCHES)
        return -EAGAIN;
    families->watches = families->watches ?: watchpoints_map(state->programs);
    struct family *family = families->all[index] = families->watches ? calloc(1, sizeof(*family)) : NULL;
    if (!family)
        return -ENOMEM;

    family->vm_address = process->vm.address;
    family->allocations.watchpoint.watch = index;
    family->allocations.watchpoint.follows_forks = !state->options.no_descendants;
    family->allocations.follows_objects = state->options.retained;
    family->allocations.schedule.watch = &families->watches[index];
    int result = allocations_begin(&family->allocations, state->programs, pid, &process->vm, first_word)
                     ?: switcher_add(&families->switcher, &family->allocations);
    family->watched_since = clock_now();
    if (result < 0)
        dissolve(families, family);
    else
        *out = family;
    return result;
}

static const char *cause_of(int error)
{
    return error == -ENOSPC   ? "its hardware watchpoints are in use"
           : error == -ENOMEM ? "the profiler is out of memory"
           : error == -EMFILE ? "the profiler may open no more files, and needs up to four for each thread"
                              : "the kernel gives it no hardware watchpoints";
}

/* One that is on its way out has no memory to read, some time before BPF hears of its exit. */
static bool is_still_there(const struct session_state *state, pid_t pid, const struct process *process)
{
    uint64_t word;
    return programs_has(state->programs, pid, process->id, NULL) &&
           memory_read(pid, process->vm.address, &word, sizeof(word)) != -ESRCH;
}

static int join(struct families *families, uint32_t id, struct family *family)
{
    TRY(map_put(&families->members, id, family));
    family->members++;
    return 0;
}

/*
 * A fork joins even if it has ended by now. Jobs come in the order of events, so it then holds the family until its own
 * forks have joined, however late the jobs are done. A failure is said in a note.
 */
static bool attach(void *context, const struct job *job, bool has_waited)
{
    struct families *families = context;
    struct session_state *state = families->state;
    uint32_t id = job->id;
    pid_t pid = job->pid;
    struct family *family = map_get(&families->members, job->parent);
    struct process process;
    if (map_find(&families->members, id) ||
        (family && job->forked >= family->watched_since && join(families, id, family) == 0) ||
        !programs_has(state->programs, pid, id, &process))
        return true;

    const char *cause = NULL;
    family = family_of_parent(families, &process);
    int result = found(families, pid, &process, &family, &cause);
    if (result == -EAGAIN && !has_waited)
        queue_put_note(&state->queue, id, NOTE_ALLOC,
                       "Allocations are sampled in %d processes at a time, with their forks, and this one had to wait.",
                       MAX_WATCHES);
    if (result == -EAGAIN)
        return false;
    if (result == -ENOSPC && family) /* so it has inherited them after all */
        result = 0;

    result = result ?: join(families, id, family);
    if (family && !family->members)
        dissolve(families, family);

    if (result < 0 && result != -ESRCH && is_still_there(state, pid, &process)) {
        cause = cause ?: cause_of(result);
        log_warn("cannot sample the allocations of process %d: %s", pid, cause);
        queue_put_note(&state->queue, id, NOTE_ALLOC, "Allocations could not be sampled: %s.", cause);
    }
    return true;
}

static void detach(void *context, uint32_t id)
{
    struct families *families = context;
    struct family *family = map_remove(&families->members, id);
    if (families->watches)
        watchpoints_forget(families->state->programs, id);
    if (family && --family->members == 0)
        dissolve(families, family);
}

static int open_families(struct session_state *state, void **out)
{
    struct families *families = *out = calloc(1, sizeof(*families));
    if (!families)
        return -ENOMEM;
    families->state = state;
    return switcher_start(&families->switcher);
}

static void close_families(void *context)
{
    struct families *families = context;
    for (size_t i = 0; i < MAX_WATCHES; i++) {
        if (families->all[i])
            dissolve(families, families->all[i]);
    }
    map_release(&families->members);
    switcher_stop(&families->switcher);
    watchpoints_unmap(families->watches);
    free(families);
}

static bool is_wanted(const struct session_options *options)
{
    return options->alloc;
}

const struct source watchpoint_source = {
    .name = "watchpoint",
    .is_wanted = is_wanted,
    .programs = {"on_refill", "on_malloc", "on_sweep", "on_compaction"},
    .stacks_a_second = 2000, /* about the most that the budget allows of deep ones */
    .stacks = 1 << SOURCE_ALLOC | 1 << SOURCE_LARGE_BUFFER,
    .records = 1 << RECORD_OBJECT | 1 << RECORD_SURVIVORS,
    .counter = COUNTER_LOST_ALLOC_SAMPLES,
    .ring_loss = LOSS_ALLOC_SAMPLES,
    .queue_loss = LOSS_ALLOC_SAMPLES,
    .open = open_families,
    .attach = attach,
    .detach = detach,
    .close = close_families,
};
