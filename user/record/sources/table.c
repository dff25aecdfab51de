#include "record/sources/table.h"

#include <string.h>

extern const struct source timer_source, tick_source, gc_source, gvl_source, watchpoint_source, socket_source,
    job_source, fault_source;

const struct source *const sources[MAX_SOURCES + 1] = {
    &timer_source,      &tick_source,   &gc_source,  &gvl_source,
    &watchpoint_source, &socket_source, &job_source, &fault_source,
};

bool source_is_wanted(const struct source *source, const struct session_options *options)
{
    return !options || !source->is_wanted || source->is_wanted(options);
}

bool sources_want_uprobes(const struct session_options *options)
{
    bool is_wanted = false;
    sources_each(source)
        is_wanted |= source->uprobes && source_is_wanted(source, options);
    return is_wanted;
}

bool sources_single_out(const struct session_options *options, const char *command)
{
    bool is_wanted = false;
    sources_each(source)
        is_wanted |= source->uprobes && source->uprobes->command && source_is_wanted(source, options) &&
                     source_suits(source, command);
    return is_wanted;
}

bool source_suits(const struct source *source, const char *command)
{
    return !source->uprobes->command || strstr(command ?: "", source->uprobes->command);
}

static void list_programs(const struct session_options *options, bool of_probes, const char **names)
{
    sources_each(source) {
        if (!source_is_wanted(source, options) || (source->uprobes || source->attach) != of_probes)
            continue;
        for (const char *const *name = source->programs; *name; name++)
            *names++ = *name;
    }
}

int sources_load(const struct session_options *options, struct settings settings, struct programs **out)
{
    const char *names[MAX_SOURCES * SOURCE_PROGRAMS + 1] = {0};
    list_programs(options, false, names);
    return programs_load(settings, names, out);
}

int sources_load_probes(const struct session_options *options, struct programs *programs)
{
    const char *names[MAX_SOURCES * SOURCE_PROGRAMS + 1] = {0};
    list_programs(options, true, names);
    return programs_load_more(programs, names);
}

/* What is no source's tells of processes. */
enum loss_kind sources_ring_loss(enum counter counter)
{
    sources_each(source) {
        if (source->counter == counter)
            return source->ring_loss;
    }
    return LOSS_PROCESSES;
}

enum loss_kind sources_queue_loss(const struct record_header *record)
{
    sources_each(source) {
        if (record->kind == RECORD_STACK ? source->stacks >> ((const struct stack_record *)record)->source & 1
                                         : source->records >> record->kind & 1)
            return source->queue_loss;
    }
    return LOSS_PROCESSES;
}
