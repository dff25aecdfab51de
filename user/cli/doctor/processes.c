/* The checks of each Ruby process. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/doctor/checkup.h"
#include "inspect/process/module.h"
#include "inspect/process/obstacle.h"
#include "inspect/process/target.h"
#include "record/capture/tasks.h"

struct examiner {
    struct checkup *checkup;
    struct target_files files;
    struct module_cache modules;
    struct identity_vec threads;
    struct target target; /* the process in hand */
};

static int inspect(struct examiner *examiner, pid_t pid)
{
    struct identity_vec *threads = &examiner->threads;
    if (!examiner->checkup->programs || tasks_identify(examiner->checkup->programs, pid, threads) < 0)
        threads->count = 0;
    target_release(&examiner->target);
    return target_inspect_patiently(&examiner->files, pid, threads->items, threads->count, &examiner->target);
}

/* Returns whether there is one. */
static bool tell_obstacle(struct finding *finding, struct obstacle obstacle)
{
    if (obstacle.cause)
        finding_no(finding, "%s\n  %s", obstacle.cause, obstacle.cure);
    return obstacle.cause;
}

static void check_vm(const struct target *target, struct finding *findings)
{
    const struct ruby_vm *vm = &target->vm;

    finding_yes(&findings[PROCESS_LAYOUT],
                "validated in the live process: the VM and its main thread point to each other, RubyVM has its name, "
                "the table of method names holds + and -, the main stack begins with its dummy frame, and "
                "thread-local storage leads to a Ruby thread");
    finding_yes(&findings[PROCESS_NAMES], "methods and their classes%s",
                vm->has_thread_names ? ", and threads" : ", but not threads");

    if (!tell_obstacle(&findings[PROCESS_GVL], obstacle_to_sampling(vm, PROBE_SET_GVL)))
        finding_yes(&findings[PROCESS_GVL], "its owner and its queue can be sampled");
    if (!tell_obstacle(&findings[PROCESS_GC], obstacle_to_sampling(vm, PROBE_SET_GC)))
        finding_yes(&findings[PROCESS_GC], "the collector's flags and counters can be read");
}

/* Gives the interpreter's file, or NULL. */
static int check_native_frames(struct examiner *examiner, struct finding *finding, struct elf_file **interpreter)
{
    size_t count = 0;

    *interpreter = NULL;
    vec_each(mapping, &examiner->target.maps) {
        struct module *module;
        if (!mapping->executable || !mapping->inode)
            continue;
        TRY(module_cache_get(&examiner->modules, examiner->target.reader, mapping, true, &module));
        count++;
        if (mapping == examiner->target.ruby)
            *interpreter = module->file;
        if (!module->file)
            finding_no(finding,
                       "stacks may stop in %.250s, which cannot be read\n  If it was deleted or replaced, restart the "
                       "process, or run with sudo or CAP_CHECKPOINT_RESTORE.",
                       mapping->path);
        else if (!module->table.cells)
            finding_no(finding,
                       "stacks may stop in %.250s, whose unwind tables are damaged or too large\n"
                       "  Install or build that file afresh.",
                       mapping->path);
    }
    if (finding->verdict != VERDICT_NO)
        finding_yes(finding, "all %zu files of code can be read and unwound", count);
    return 0;
}

/* What the build allows is still subject to what the host does. */
static void set_if_host_allows(struct finding *finding, const struct finding *host, const char *evidence)
{
    if (host->verdict == VERDICT_YES)
        finding_yes(finding, "%s", evidence);
    else if (host->verdict == VERDICT_NO)
        *finding = *host;
    else
        finding_set(finding, VERDICT_UNKNOWN, "%s, but the kernel could not be tried\n  %s", evidence, host->cure);
}

static int check_probes(const struct examiner *examiner, struct elf_file *interpreter, struct finding *findings)
{
    const struct finding *uprobes = &examiner->checkup->host[HOST_UPROBES];
    const struct ruby_vm *vm = &examiner->target.vm;
    struct probe_sites sites = {.no_gvl = "its interpreter cannot be read", .no_gc = "its interpreter cannot be read"};
    int result = interpreter ? ruby_probe_sites(interpreter, &examiner->target.build, &sites) : 0;

    if (!tell_obstacle(&findings[PROCESS_GVL_PROBES], obstacle_to_probes(vm, &sites, PROBE_SET_GVL)))
        set_if_host_allows(&findings[PROCESS_GVL_PROBES], uprobes, "this build has the scheduler's symbols");
    if (!tell_obstacle(&findings[PROCESS_GC_PROBES], obstacle_to_probes(vm, &sites, PROBE_SET_GC)))
        set_if_host_allows(&findings[PROCESS_GC_PROBES], uprobes,
                           "this build has the collector's symbols or USDT probes");
    vec_release(&sites);
    return result;
}

static void check_allocations(const struct examiner *examiner, struct finding *findings)
{
    const struct target *target = &examiner->target;
    struct finding *finding = &findings[PROCESS_ALLOCATIONS];
    uint64_t page_slot;

    if (!tell_obstacle(finding, obstacle_to_allocations(target->reader, &target->vm, &page_slot)))
        set_if_host_allows(finding, &examiner->checkup->host[HOST_WATCHPOINTS], "--alloc can watch this build's heap");
}

static int check_features(struct examiner *examiner, struct finding *findings)
{
    struct elf_file *interpreter;

    check_vm(&examiner->target, findings);
    TRY(check_native_frames(examiner, &findings[PROCESS_NATIVE_FRAMES], &interpreter));
    check_allocations(examiner, findings);
    return check_probes(examiner, interpreter, findings);
}

static int add(struct checkup *checkup, struct process_checkup *process, const struct target *target)
{
    TRY(vec_reserve(&checkup->processes, checkup->processes.count + 1));
    process->command = process_command(process->pid);
    if (target && target->ruby) {
        process->ruby = strbuf_copy_utf8(target->build.version_text);
        process->interpreter = strbuf_copy_utf8(target->ruby->path);
    }
    return vec_push(&checkup->processes, *process);
}

static int examine(struct examiner *examiner, pid_t pid, bool is_named)
{
    const struct target *target = &examiner->target;
    struct process_checkup process = {.pid = pid};
    int result = inspect(examiner, pid);

    if (result == -EPERM && target->maps.count == 0 && !is_named) {
        examiner->checkup->unreadable++;
        return 0;
    }
    if (result == 0)
        result = check_features(examiner, process.findings);
    else if (target->refusal[0])
        finding_no(&process.findings[PROCESS_LAYOUT], "%s", target->refusal);

    if (result == -ENOMEM)
        return result;
    return result == 0 || target->refusal[0] ? add(examiner->checkup, &process, target) : 0;
}

static int add_as_not_ruby(struct checkup *checkup, pid_t pid)
{
    struct process_checkup process = {.pid = pid};

    finding_no(&process.findings[PROCESS_LAYOUT],
               "it is not Ruby, and nor is any of its descendants\n"
               "  Give the pid of a Ruby process, or no target at all to see every one.");
    return add(checkup, &process, NULL);
}

int checkup_processes(struct checkup *checkup, const struct pid_vec *pids, size_t named)
{
    struct examiner examiner = {.checkup = checkup};
    struct strbuf warnings = {0}; /* of files, which the findings tell for each process */
    int result = 0;

    log_divert(&warnings);
    for (size_t i = 0; result == 0 && i < pids->count; i++)
        result = examine(&examiner, pids->items[i], i < named);
    log_divert(NULL);

    bool has_none = checkup->processes.count == 0;
    for (size_t i = 0; result == 0 && has_none && i < named; i++)
        result = add_as_not_ruby(checkup, pids->items[i]);

    strbuf_release(&warnings);
    target_release(&examiner.target);
    vec_release(&examiner.threads);
    module_cache_release(&examiner.modules);
    target_files_release(&examiner.files);
    return result;
}
