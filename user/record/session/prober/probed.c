#include "record/session/prober/probed.h"

#include <string.h>

#include "base/log.h"
#include "inspect/proc/maps.h"
#include "inspect/proc/process.h"
#include "inspect/process/obstacle.h"
#include "record/sources/table.h"

struct probed_set {
    const struct probed *probed;
    enum probe_set set;
};

static struct probe_state *shared_of(const struct probed *probed)
{
    return &programs_probe_states(probed->state->programs)[probed->index];
}

static int open_interpreter(pid_t pid, const struct process *process, struct elf_file **file)
{
    struct mapping_vec maps = {0};
    int fd = maps_read(pid, &maps);
    const struct mapping *ruby = fd == 0 ? maps_find(&maps, process->ruby_text) : NULL;
    fd = ruby ? maps_open_file(pid, ruby) : -ESRCH;
    maps_release(&maps);
    return fd < 0 ? fd : elf_file_open(fd, file);
}

/* The account hears first, so that no event comes that it would pass over. */
static void turn_on(void *context, int64_t time)
{
    const struct probed_set *which = context;
    struct probes_record on = {{MESSAGE_PROBES_ON, which->probed->id, time}, which->set};
    queue_put(&which->probed->state->queue, &on.header, sizeof(on));
    shared_of(which->probed)->is_on[which->set] = true;
}

static int set_uprobes(struct probed *probed, const struct source *source, const struct elf_file *file,
                       const struct probe_sites *sites)
{
    const struct source_uprobes *uprobes = source->uprobes;
    TRY(programs_load_more(probed->state->programs, source->programs));
    for (__auto_type use = uprobes->sites; use->program; use++) {
        struct bpf_program *program = programs_get(probed->state->programs, use->program);
        vec_each(site, sites) {
            struct probe probe = {program, PROBE_COOKIE(probed->index, use->stack), site->offset,
                                  site->semaphore_offset};
            if (site->kind == use->kind)
                TRY(probes_set(&probe, probed->pid, elf_file_descriptor(file), &probed->uprobes[uprobes->set]));
        }
    }
    return 0;
}

static void note_absence(const struct probed *probed, const struct source_uprobes *uprobes, const char *reason)
{
    if (uprobes->only_use)
        queue_put_note(&probed->state->queue, probed->id, uprobes->topic, "%s, and %s.", uprobes->only_use, reason);
}

static int attach_uprobes(struct probed *probed, struct pump *pump, const struct process *process)
{
    const struct session_options *options = &probed->state->options;
    struct elf_file *file;
    TRY(open_interpreter(probed->pid, process, &file));

    struct ruby_build build;
    struct probe_sites sites = {0};
    char *command = process_command(probed->pid);
    int result = ruby_build_detect(file, &build) ? ruby_probe_sites(file, &build, &sites) : -ENOEXEC;
    sources_each(source) {
        if (result < 0 || !source->uprobes || !source_is_wanted(source, options) || !source_suits(source, command))
            continue;
        enum probe_set set = source->uprobes->set;
        const char *missing = obstacle_to_probes(&process->vm, &sites, set).cause;
        if (missing && options->probes == PROBES_ALWAYS)
            log_warn("process %d gets no %s probes: %s\n  Sampling gives its figures.", probed->pid, source->name,
                     missing);
        if (missing)
            note_absence(probed, source->uprobes, missing);
        else if ((result = set_uprobes(probed, source, file, &sites)) < 0)
            probes_remove(&probed->uprobes[set]);
        else
            pump_drain(pump, turn_on, &(struct probed_set){probed, set});
    }
    free(command);
    vec_release(&sites);
    elf_file_close(file);
    return result;
}

int probed_attach(struct probed *probed, struct pump *pump)
{
    struct process process;
    if (!programs_has(probed->state->programs, probed->pid, probed->id, &process))
        return -ESRCH;

    *shared_of(probed) =
        (struct probe_state){.process = probed->id, .has_budget = probed->state->options.probes == PROBES_AUTO};
    int result = attach_uprobes(probed, pump, &process);
    if (result < 0)
        log_debug("process %d gets no probes: %s", probed->pid, strerror(-result));
    return result;
}

void probed_drop(struct probed *probed, enum probe_set set)
{
    sources_each(source) {
        if (!source->uprobes || source->uprobes->set != set)
            continue;
        log_debug("the %s probes of process %d cost too much", source->name, probed->pid);
        probes_remove(&probed->uprobes[set]);
        note_absence(probed, source->uprobes, "they were removed when they cost over 0.5%");
    }
}

bool probed_is_empty(const struct probed *probed)
{
    size_t count = 0;
    for (int set = 0; set < PROBE_SETS; set++)
        count += probed->uprobes[set].count;
    return !count;
}

void probed_release(struct probed *probed)
{
    shared_of(probed)->process = 0;
    for (int set = 0; set < PROBE_SETS; set++)
        probes_remove(&probed->uprobes[set]);
    *probed = (struct probed){0};
}
