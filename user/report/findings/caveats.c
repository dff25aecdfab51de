#include "report/findings/caveats.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text/calendar.h"
#include "base/text/units.h"

#define MAX_NOTES 12
#define NOTABLE_FLAWS 0.01 /* of the samples: fewer move no figure that is shown */

struct writer {
    struct caveat_list *list;
    int error;
};

int caveats_add(struct caveat_list *list, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    if (text && vec_push(list, text) == 0)
        return 0;
    free(text);
    return -ENOMEM;
}

#define say(writer, ...) ((writer)->error = caveats_add((writer)->list, __VA_ARGS__) ?: (writer)->error)

static void say_share(struct writer *writer, uint64_t count, uint64_t whole, const char *things, const char *what)
{
    if (count)
        say(writer, "%s of %s %s (%s) %s.", units_exact((int64_t)count).text, units_exact((int64_t)whole).text, things,
            units_rough_share((int64_t)count, (int64_t)whole).text, what);
}

static void say_flaws(struct writer *writer, const struct sample_counts *counts, const char *things)
{
    uint64_t stored = counts->taken - counts->lost;
    say_share(writer, counts->truncated, stored, things, "had a stack that is cut short, at [truncated]");
    say_share(writer, counts->unresolved, stored, things, "had a Ruby frame that could not be named");
    say_share(writer, counts->out_of_time, stored, things, "reached the time limit for reading a stack");
    if (share_of((int64_t)counts->class_missing, (int64_t)stored) >= NOTABLE_FLAWS)
        say_share(writer, counts->class_missing, stored, things, "had a method whose class could not be read");
    if (share_of((int64_t)counts->native_incomplete, (int64_t)stored) >= NOTABLE_FLAWS)
        say_share(writer, counts->native_incomplete, stored, things, "had an incomplete native stack");
}

static void say_losses(struct writer *writer, const struct profile *profile, const struct summary *summary)
{
    /* Losses have no process or time, so under a filter they have no share either. */
    static const char *const texts[LOSS_KINDS] = {
        [LOSS_SAMPLES_RING] = "CPU samples lost because the ring buffer was full",
        [LOSS_SAMPLES_QUEUE] = "CPU samples lost because naming or the disk fell behind",
        [LOSS_TICKS] = "Looks at a thread lost, for which its last known state stands in",
        [LOSS_PROBE_EVENTS] = "Probe events lost",
        [LOSS_ALLOC_SAMPLES] = "Allocation samples lost",
        [LOSS_FAULT_SAMPLES] = "Samples of page faults lost",
        [LOSS_PROCESSES] = "Ruby processes not profiled",
        [LOSS_STARTUP_NS] = "CPU time that new processes used before they were found",
        [LOSS_SOCKET_EVENTS] = "Reads and writes on sockets lost, so requests have no counts",
        [LOSS_WALL_NS] = "Thread time that nobody saw, which is under [unknown]",
    };
    for (int kind = 0; kind < LOSS_KINDS; kind++) {
        int64_t count = (int64_t)profile->losses[kind];
        if (count && kind <= LOSS_SAMPLES_QUEUE && !profile->is_filtered)
            say(writer, "%s: %s (%s). CPU times are too low by that much.", texts[kind], units_exact(count).text,
                units_rough_share(count, (int64_t)summary->samples.taken).text);
        else if (count)
            say(writer, "%s: %s%s.", texts[kind],
                (kind == LOSS_STARTUP_NS || kind == LOSS_WALL_NS ? units_time(count) : units_exact(count)).text,
                profile->is_filtered ? " in the whole recording" : "");
    }
}

/* The one explains a null in the JSON report, and a slower tick already shows in the tables' errors. */
static bool casts_doubt(const struct note_event *note)
{
    return note->topic != NOTE_GVL_ACQUISITIONS &&
           !(note->topic == NOTE_TICK && strstr(note->text, "weights stay true"));
}

/* The same note on fifty workers is said once. */
static void say_notes(struct writer *writer, const struct profile *profile)
{
    struct map counts = {0};
    vec_each(note, &profile->notes) {
        if (!casts_doubt(note))
            continue;
        struct map_entry *entry = map_insert(&counts, (uintptr_t)note->text);
        if (entry)
            entry->number++;
        else
            writer->error = -ENOMEM;
    }
    size_t said = 0;
    vec_each(note, &profile->notes) {
        struct map_entry *entry = map_find(&counts, (uintptr_t)note->text);
        if (!entry || !entry->number || said == MAX_NOTES)
            continue;
        if (note->process == PROFILE_NONE || profile->processes.count == 1)
            say(writer, "%s", note->text);
        else if (entry->number == 1)
            say(writer, "Process %d: %s", profile->processes.items[note->process].pid, note->text);
        else
            say(writer, "%s processes: %s", units_exact((int64_t)entry->number).text, note->text);
        entry->number = 0;
        said++;
    }
    if (said < counts.count)
        say(writer, "The JSON report has %zu more notes.", counts.count - said);
    map_release(&counts);
}

static void say_gaps(struct writer *writer, const struct profile *profile)
{
    struct gap_event longest = {0};
    int64_t count = 0, sum = 0;
    vec_each(gap, &profile->gaps) {
        longest = gap->end - gap->start > longest.end - longest.start ? *gap : longest;
        count++;
        sum += gap->end - gap->start;
    }
    if (sum < NS_PER_S)
        return;

    struct strbuf range = {0};
    calendar_range(&range, profile->unix_start + longest.start, profile->unix_start + longest.end);
    if (count == 1)
        say(writer, "Nothing was recorded from %s.", strbuf_text(&range));
    else
        say(writer, "Nothing was recorded for %s, in %s gaps. The longest is from %s.", units_time(sum).text,
            units_exact(count).text, strbuf_text(&range));
    strbuf_release(&range);
}

int caveats_build(struct caveat_list *list, const struct profile *profile, const struct summary *summary)
{
    *list = (struct caveat_list){0};
    struct writer writer = {list, 0};

    if (!profile->is_complete)
        say(&writer, "The recording was not ended cleanly, or is still being made: it may lack its last moments.");
    say_gaps(&writer, profile);
    if (profile->grain)
        say(&writer, "These are sums, which have no timeline%s.",
            profile->requests.count ? ", and give percentiles to within 5%" : "");
    say_losses(&writer, profile, summary);
    say_flaws(&writer, &summary->samples, "CPU samples");
    say_flaws(&writer, &summary->ticks, "looks at a thread");
    if (profile->has_cut_labels)
        say(&writer, "Some stacks had over 64 labels, and the further ones are left out.");
    say_notes(&writer, profile);
    return writer.error;
}

int caveats_of(struct caveat_list *list, const struct profile *profile)
{
    struct summary summary;
    int error = summary_build(&summary, profile) ?: caveats_build(list, profile, &summary);
    summary_release(&summary);
    return error;
}

void caveats_release(struct caveat_list *list)
{
    vec_each(text, list)
        free(*text);
    vec_release(list);
}
