#include "record/checks/precautions.h"

#include "base/log.h"
#include "inspect/host/hazards.h"
#include "inspect/process/obstacle.h"
#include "record/sources/table.h"

static void warn_of(const struct hazard_found *found)
{
    if (found->hazard)
        log_warn("%s\n  %s.", found->cause, found->cure);
}

static void mind_uprobes(const struct kernel *kernel, struct session_options *options, struct queue *notes)
{
    struct hazard_found found = hazard_find(kernel, EXPOSURE_UPROBES);

    if (!found.hazard || !sources_want_uprobes(options))
        return;
    if (options->unsafe_kernel || options->probes == PROBES_ALWAYS) {
        warn_of(&found);
        return;
    }
    options->probes = PROBES_NEVER;
    log_info("no uprobes, since %s: sampling gives the GVL and GC figures\n  %s, or give --probes always.", found.cause,
             found.cure);
    queue_put_note(notes, 0, NOTE_UNSAFE_PROBES, "Probes were left off, since they are unsafe on this kernel.");
}

static void mind_kernel_frames(const struct kernel *kernel, struct session_options *options, struct queue *notes)
{
    struct hazard_found found = hazard_find(kernel, EXPOSURE_KERNEL_FRAMES);

    if (!found.hazard && options->mode != MODE_CPU)
        found = hazard_find(kernel, EXPOSURE_WAITING_KERNEL_FRAMES);
    if (!found.hazard || options->no_kernel)
        return;
    if (options->unsafe_kernel) {
        warn_of(&found);
        return;
    }
    options->no_kernel = true;
    log_info("no kernel frames, since %s\n  %s, or give --unsafe-kernel.", found.cause, found.cure);
    queue_put_note(notes, 0, NOTE_UNSAFE_KERNEL_FRAMES,
                   "Kernel frames were left out, since they are unsafe on this kernel.");
}

static void mind_watchpoints(struct session_options *options, struct queue *notes)
{
    const char *cause = options->retained ? obstacle_to_watchpoints().cause : NULL;
    if (options->retained && !cause && obstacle_to_spots().cause)
        cause = "this CPU's watchpoints fire before the write, when the object is not yet known";
    if (!cause)
        return;
    options->retained = false;
    log_warn("--retained does not work here: %s\n  `pf2-bpf heap -d 30s` tells what grows, and needs none.", cause);
    queue_put_note(notes, 0, NOTE_RETAINED, "Retained objects were not recorded: %s.", cause);
}

int precautions_take(struct session_options *options, struct queue *notes)
{
    struct kernel kernel = kernel_running();
    struct hazard_found found = hazard_find(&kernel, EXPOSURE_SAMPLING);

    if (!options->unsafe_kernel)
        TRY(hazard_check_sampling(&kernel));
    warn_of(&found);
    mind_uprobes(&kernel, options, notes);
    mind_kernel_frames(&kernel, options, notes);
    mind_watchpoints(options, notes);
    return 0;
}
