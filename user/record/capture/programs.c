#include "record/capture/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/watch.h"
#include "base/log.h"
#include "base/text/search.h"
#include "record/capture/verifier.h"
#include "record/checks/features.h"

#include <pf2.skel.h>

#ifdef __clang_analyzer__ /* it cannot see that libbpf frees a skeleton that failed to open */
struct pf2_bpf *pf2_bpf_open_unseen(void);
#define pf2_bpf__open pf2_bpf_open_unseen
#endif

#define FIRST_PID_NAMESPACE 0xeffffffcU

struct hook {
    struct bpf_program *program;
    struct bpf_link *link;
};

struct programs {
    struct settings settings;
    struct pf2_bpf *core;
    struct verifier verifier;
    struct pf2_bpf *spares; /* the same object again, with the same maps, for what only older kernels need */
    VEC(struct hook) hooks;
    struct shared *shared;
    uint64_t *names;
    struct probe_state *probe_states;
};

/* The verifier's complaint is at the end of a long log. */
__attribute__((format(printf, 2, 0))) static int log_from_libbpf(enum libbpf_print_level level, const char *format,
                                                                 va_list arguments)
{
    char *text;
    int length = level == LIBBPF_DEBUG ? -1 : vasprintf(&text, format, arguments);
    if (length >= 0) {
        log_debug("%.*s", MAX(MIN(length, 3500) - 1, 0), text + MAX(length - 3500, 0));
        free(text);
    }
    return 0;
}

static size_t size_of(const struct bpf_map *map)
{
    return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_into_memory(const struct bpf_map *map)
{
    void *memory = mmap(NULL, size_of(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static struct pf2_bpf *open_object(const struct settings *settings)
{
    struct pf2_bpf *object = pf2_bpf__open();
    if (!object)
        return NULL;
    object->rodata->settings = *settings;
    bpf_map__set_max_entries(object->maps.records, settings->ring_size);
    bpf_map__set_max_entries(object->maps.scratches, 2 * settings->cpu_count + TICKERS);
    bpf_map__set_value_size(object->maps.names, settings->name_slots * sizeof(uint64_t));
    bpf_map__set_max_entries(object->maps.run_queues, settings->cpu_count);
    bpf_map__set_max_entries(object->maps.object_lists, settings->follows_objects ? MAX_FOLLOWING_PROCESSES : 1);
    bpf_map__set_max_entries(object->maps.watches, settings->watches_allocations ? MAX_WATCHES : 1);
    /* Each CPU may keep 128 entries of an LRU map to itself. */
    bpf_map__set_max_entries(object->maps.ready_since, LOCK_MAX_THREADS + 128 * settings->cpu_count);
    bpf_map__set_max_entries(object->maps.departures, MAX_DEPARTURES + 128 * settings->cpu_count);
    return object;
}

static bool is_spare(const struct bpf_program *program)
{
    return starts_with(bpf_program__section_name(program), "fexit/");
}

static void want(struct pf2_bpf *object, bool wants_spares)
{
    struct bpf_program *program;
    bpf_object__for_each_program(program, object->obj)
    {
        bpf_program__set_autoload(program, is_spare(program) == wants_spares);
    }
}

static int load_object(struct programs *programs, struct pf2_bpf *object)
{
    TRY(verifier_load(&programs->verifier, object->obj));

    struct bpf_program *program;
    bpf_object__for_each_program(program, object->obj)
    {
        if (bpf_program__autoload(program) && !verifier_is_stub(&programs->verifier, program))
            verifier_log(program);
    }
    return 0;
}

/* libbpf has copied what it needs. These pages are of our own program's file, so a later use brings them back. */
static void forget_object_file(void)
{
    size_t size, page = sysconf(_SC_PAGESIZE);
    const char *bytes = pf2_bpf__elf_bytes(&size);
    size_t lead = -(uintptr_t)bytes % page;
    madvise((void *)(bytes + lead), (size - lead) / page * page, MADV_DONTNEED);
}

static int attach(struct bpf_program *program, struct bpf_link **link)
{
    if (!bpf_program__autoload(program))
        return 0;
    *link = bpf_program__attach(program);
    return *link ? 0 : -errno;
}

static int load_core(struct programs *programs, const char *const *names)
{
    struct pf2_bpf *core = programs->core = open_object(&programs->settings);
    if (!core)
        return -errno;
    want(core, false);
    bpf_program__set_autoload(core->progs.list_running, programs->settings.ticks_read_stacks);
    bpf_program__set_autoload(core->progs.on_cgroup_move, programs->settings.cgroup_id != 0);
    TRY(load_object(programs, core));
    verifier_begin(&programs->verifier, names);
    forget_object_file();

    programs->shared = map_into_memory(core->maps.shared);
    programs->names = map_into_memory(core->maps.names);
    programs->probe_states = map_into_memory(core->maps.probe_states);
    if (!programs->shared || !programs->names || !programs->probe_states)
        return -ENOMEM;

    TRY(attach(core->progs.on_signal, &core->links.on_signal));
    TRY(attach(core->progs.on_exit_of_task, &core->links.on_exit_of_task));
    TRY(attach(core->progs.on_exec, &core->links.on_exec));
    TRY(attach(core->progs.on_fork, &core->links.on_fork));
    return attach(core->progs.on_cgroup_move, &core->links.on_cgroup_move);
}

/* More CPUs run more workers, and each worker's frames have keys of their own. */
static uint32_t name_slots_for(long cpus)
{
    uint32_t slots = NAME_SLOTS;
    for (; cpus > 2 && slots < MOST_NAME_SLOTS; cpus /= 2)
        slots *= 2;
    return slots;
}

int programs_load(struct settings settings, const char *const *names, struct programs **out)
{
    TRY(features_check());
    libbpf_set_print(log_from_libbpf);

    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE)
        settings.pid_namespace = namespace.st_ino;
    int cpu_count = libbpf_num_possible_cpus();
    settings.cpu_count = MAX(cpu_count, 1);
    settings.name_slots = name_slots_for(sysconf(_SC_NPROCESSORS_ONLN));

    struct programs *programs = calloc(1, sizeof(*programs));
    if (!programs)
        return features_explain_load(-ENOMEM);
    programs->settings = settings;
    int result = verifier_set_up() ?: load_core(programs, names);
    if (result < 0) {
        programs_free(programs);
        return features_explain_load(result);
    }
    *out = programs;
    return 0;
}

bool programs_are_loading(const struct programs *programs)
{
    return verifier_is_busy(&programs->verifier);
}

int programs_await(struct programs *programs)
{
    int result = verifier_await(&programs->verifier);
    return result < 0 ? features_explain_load(result) : 0;
}

int programs_load_more(struct programs *programs, const char *const *names)
{
    verifier_begin(&programs->verifier, names);
    return verifier_await(&programs->verifier);
}

static int load_spares(struct programs *programs)
{
    struct pf2_bpf *spares = programs->spares = open_object(&programs->settings);
    if (!spares)
        return -errno;
    struct bpf_map *map;
    bpf_object__for_each_map(map, spares->obj)
    {
        if (!bpf_map__is_internal(map))
            TRY(bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(programs->core->obj, bpf_map__name(map))));
    }
    want(spares, true);
    return load_object(programs, spares);
}

static void unhook(struct programs *programs)
{
    vec_each(hook, &programs->hooks)
        bpf_link__destroy(hook->link);
    vec_release(&programs->hooks);
}

int programs_hook(struct programs *programs, const char *const *names)
{
    struct pf2_bpf *object = programs->core;
    if (!programs_get(programs, *names)) {
        TRY(load_spares(programs));
        object = programs->spares;
    }
    int result = 0;
    for (; *names && result == 0; names++) {
        struct bpf_program *program = bpf_object__find_program_by_name(object->obj, *names);
        result = vec_push(&programs->hooks, (struct hook){program, NULL})
                     ?: attach(program, &vec_last(&programs->hooks)->link);
    }
    if (result < 0)
        unhook(programs);
    return result;
}

void programs_free(struct programs *programs)
{
    if (!programs)
        return;
    if (programs->shared)
        munmap(programs->shared, size_of(programs->core->maps.shared));
    if (programs->names)
        munmap(programs->names, size_of(programs->core->maps.names));
    if (programs->probe_states)
        munmap(programs->probe_states, size_of(programs->core->maps.probe_states));
    unhook(programs);
    pf2_bpf__destroy(programs->spares);
    verifier_release(&programs->verifier);
    pf2_bpf__destroy(programs->core);
    free(programs);
}

struct bpf_program *programs_get(const struct programs *programs, const char *name)
{
    struct bpf_program *program = bpf_object__find_program_by_name(programs->core->obj, name);
    return bpf_program__autoload(program) && !verifier_is_stub(&programs->verifier, program) ? program : NULL;
}

int programs_fd(const struct programs *programs, const char *name)
{
    const struct bpf_program *program = programs_get(programs, name);
    return program ? bpf_program__fd(program) : -ENOENT;
}

int programs_ring_fd(const struct programs *programs)
{
    return bpf_map__fd(programs->core->maps.records);
}

int programs_execs_fd(const struct programs *programs)
{
    return bpf_map__fd(programs->core->maps.execs);
}

static uint64_t skipped_runs_of(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);
    return bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0 ? info.recursion_misses : 0;
}

uint64_t programs_skipped_runs(const struct programs *programs)
{
    return skipped_runs_of(programs->core->progs.on_fork) + skipped_runs_of(programs->core->progs.on_exec) +
           skipped_runs_of(programs->core->progs.on_exit_of_task);
}

uint64_t programs_skipped_hooks(const struct programs *programs)
{
    uint64_t count = 0;
    vec_each(hook, &programs->hooks)
        count += skipped_runs_of(hook->program);
    return count;
}

struct bpf_object *programs_object(const struct programs *programs)
{
    return programs->core->obj;
}

struct shared *programs_shared(const struct programs *programs)
{
    return programs->shared;
}

struct name_table programs_names(const struct programs *programs)
{
    return (struct name_table){programs->names, programs->settings.name_slots};
}

bool programs_name_kernel_address(const struct programs *programs, uint64_t address, const char **name)
{
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &address, .ctx_size_in = sizeof(address));
    *name = programs->shared->kernel_name;
    return bpf_prog_test_run_opts(bpf_program__fd(programs->core->progs.name_kernel_address), &options) == 0 &&
           options.retval;
}

struct probe_state *programs_probe_states(const struct programs *programs)
{
    return programs->probe_states;
}

int programs_find(const struct programs *programs, pid_t pid, struct process *process)
{
    return bpf_map_lookup_elem(bpf_map__fd(programs->core->maps.processes), &pid, process);
}

bool programs_has(const struct programs *programs, pid_t pid, uint32_t id, struct process *process)
{
    struct process unwanted;
    process = process ?: &unwanted;
    return programs_find(programs, pid, process) == 0 && process->id == id;
}

int programs_add(const struct programs *programs, pid_t pid, const struct process *process)
{
    int result = bpf_map_update_elem(bpf_map__fd(programs->core->maps.processes), &pid, process, BPF_NOEXIST);
    __atomic_add_fetch(&programs->shared->additions, 1, __ATOMIC_SEQ_CST);
    return result;
}

int programs_update(const struct programs *programs, pid_t pid, const struct process *process)
{
    return bpf_map_update_elem(bpf_map__fd(programs->core->maps.processes), &pid, process, BPF_EXIST);
}

int programs_remove(const struct programs *programs, pid_t pid)
{
    return bpf_map_delete_elem(bpf_map__fd(programs->core->maps.processes), &pid);
}

/* In batches, because a walk key by key starts over whenever the key that it stands on is removed. */
int programs_list(const struct programs *programs, struct listed_vec *listed)
{
    enum {
        BATCH = 64
    };
    pid_t pids[BATCH];
    struct process processes[BATCH];
    uint32_t position;

    for (void *from = NULL;; from = &position) {
        uint32_t count = BATCH;
        int result = bpf_map_lookup_batch(bpf_map__fd(programs->core->maps.processes), from, &position, pids, processes,
                                          &count, NULL);
        if (result < 0 && result != -ENOENT)
            return result;
        for (uint32_t i = 0; i < count; i++)
            TRY(vec_push(listed,
                         (struct listed_process){pids[i], processes[i].id, processes[i].parent, processes[i].code_map,
                                                 processes[i].start_time, processes[i].exec_count}));
        if (result == -ENOENT)
            return 0;
    }
}

int programs_find_departure(const struct programs *programs, pid_t pid, struct departure *departure)
{
    return bpf_map_lookup_elem(bpf_map__fd(programs->core->maps.departures), &pid, departure);
}

int programs_list_followed(const struct programs *programs, struct pid_vec *pids)
{
    int fd = bpf_map__fd(programs->core->maps.followed);
    pid_t pid;
    for (void *from = NULL; pids->count < 2 * (size_t)MAX_FOLLOWED && bpf_map_get_next_key(fd, from, &pid) == 0;
         from = &pid)
        TRY(vec_push(pids, pid));
    return 0;
}

int programs_follow(const struct programs *programs, pid_t pid)
{
    return bpf_map_update_elem(bpf_map__fd(programs->core->maps.followed), &pid, &pid, BPF_ANY);
}

void programs_unfollow(const struct programs *programs, pid_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(programs->core->maps.followed), &pid);
}

bool programs_follows(const struct programs *programs, pid_t pid)
{
    uint32_t parent;
    return bpf_map_lookup_elem(bpf_map__fd(programs->core->maps.followed), &pid, &parent) == 0;
}

bool programs_follows_any(const struct programs *programs, pid_t *witness)
{
    return programs_follows(programs, *witness) ||
           bpf_map_get_next_key(bpf_map__fd(programs->core->maps.followed), NULL, witness) == 0;
}
