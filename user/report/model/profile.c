#include "report/model/profile.h"

const char *const category_names[CATEGORY_COUNT] = {
    "application", "gem", "core", "jit", "native", "kernel", "gc", "other",
};

const char *const thread_state_names[THREAD_STATES] = {
    "running", "running_without_gvl", "gvl_wait", "blocked", "gc", "run_queue", "throttled", "stopped", "unknown",
};

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    vec_release(&profile->processes);
    vec_release(&profile->threads);
    vec_release(&profile->gvl_intervals);
    vec_release(&profile->gc_cycles);
    vec_release(&profile->notes);
    vec_release(&profile->modules);
    vec_release(&profile->functions);
    vec_release(&profile->frames);
    trie_release(&profile->stacks);
    vec_each(set, &profile->label_sets)
        vec_release(set);
    vec_release(&profile->label_sets);
    vec_release(&profile->requests);
    vec_release(&profile->trips);
    vec_release(&profile->levels);
    vec_each(snapshot, &profile->snapshots)
        vec_release(&snapshot->rows);
    vec_release(&profile->snapshots);
    vec_release(&profile->waits);
    vec_release(&profile->resources);
    vec_release(&profile->gaps);
    vec_release(&profile->trend);
    vec_release(&profile->samples);
    vec_release(&profile->spans);
    intern_release(&profile->strings);
    free(profile);
}

double sample_variance(const struct profile *profile, const struct profile_sample *sample)
{
    const struct process_event *process = &profile->processes.items[profile->threads.items[sample->thread].process];
    bool is_exact =
        sample->flags & (STACK_NO_SAMPLE | STACK_EXACT) || metric_method(sample->metric, process) == METHOD_PROBES;
    return is_exact ? 0 : (double)sample->weight * (double)sample->weight / sample->count;
}

bool profile_next(const struct profile *profile, enum metric metric, size_t *cursor, struct weighted *out)
{
    while (!metrics[metric].is_of_spans && *cursor < profile->samples.count) {
        const struct profile_sample *sample = &profile->samples.items[(*cursor)++];
        if (sample->metric == metric && sample->weight > 0) {
            *out = (struct weighted){sample->thread, sample->stack,  sample->labels,
                                     sample->time,   sample->weight, sample_variance(profile, sample),
                                     .wait = 0};
            return true;
        }
    }
    while (metrics[metric].is_of_spans && *cursor < profile->spans.count) {
        const struct profile_span *span = &profile->spans.items[(*cursor)++];
        int64_t weight = span_weight(span, metric);
        if (weight > 0) {
            *out = (struct weighted){
                span->thread, span->stack, span->labels, span->start, weight, span_variance(span, weight), span->wait};
            return true;
        }
    }
    return false;
}

int64_t profile_total(const struct profile *profile, enum metric metric)
{
    int64_t total = 0;
    struct weighted item;
    for (size_t cursor = 0; profile_next(profile, metric, &cursor, &item);)
        total += item.weight;
    return total;
}

bool profile_is_of_heaps(const struct profile *profile)
{
    return profile->snapshots.count && !memchr(profile->has_metric, true, sizeof(profile->has_metric));
}

const char *profile_label(const struct profile *profile, uint32_t labels, const char *key)
{
    vec_each(label, &profile->label_sets.items[labels]) {
        if (strcmp(label->key, key) == 0)
            return label->value;
    }
    return NULL;
}

const char *profile_note(const struct profile *profile, uint32_t process, enum note_topic topic)
{
    const char *general = NULL;
    vec_each(note, &profile->notes) {
        if (note->process == process && note->topic == topic)
            return note->text;
        if (note->process == PROFILE_NONE && note->topic == topic)
            general = note->text;
    }
    return general;
}
