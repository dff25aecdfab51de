#include "report/load/load_memory.h"

#include "report/load/load_stacks.h"
#include "report/load/sums/sums.h"

/* A process's first level stays. Each later one replaces the last, if that is of the same step. */
static int thin_level(struct memory_loader *loader, struct profile *profile, struct level_event level)
{
    struct map_entry *entry = map_insert(&loader->last_levels, level.process);
    if (!entry)
        return -ENOMEM;
    bool has_last = entry->number && entry->number != PROFILE_NONE;
    if (!has_last || stretch_of(profile, profile->levels.items[entry->number - 1].time, loader->step) !=
                         stretch_of(profile, level.time, loader->step)) {
        entry->number = entry->number ? profile->levels.count + 1 : PROFILE_NONE;
        return vec_push(&profile->levels, level);
    }
    const struct level_event *last = &profile->levels.items[entry->number - 1];
    level.peak_rss = MAX(level.peak_rss, last->peak_rss);
    level.rss = level.rss < 0 ? last->rss : level.rss;
    profile->levels.items[entry->number - 1] = level;
    return 0;
}

int memory_loader_add_level(struct memory_loader *loader, struct profile *profile, const struct filter *filter,
                            struct level_event level)
{
    const struct process_event *process = &profile->processes.items[level.process];
    if ((filter->given.to && level.time > filter->given.to) || process->end < filter->given.from)
        return 0;
    return loader->step && level.time >= filter->given.from ? thin_level(loader, profile, level)
                                                            : vec_push(&profile->levels, level);
}

int memory_loader_add_snapshot(struct memory_loader *loader, struct profile *profile, struct snapshot_event event)
{
    TRY(vec_push(&loader->snapshots, event.process == PROFILE_NONE ? PROFILE_NONE : profile->snapshots.count));
    TRY(profile_keep_text(profile, &event.no_malloc));
    TRY(profile_keep_text(profile, &event.no_census));
    TRY(profile_keep_text(profile, &event.no_holders));
    return event.process == PROFILE_NONE ? 0 : vec_push(&profile->snapshots, (struct heap_snapshot){.event = event});
}

static bool has_sound_parent(const struct heap_row_vec *rows, const struct heap_row *row)
{
    if (!row->parent)
        return row->kind != HEAP_CONTENT;
    if (row->parent > rows->count)
        return false;
    int depth = 1;
    for (uint32_t above = row->parent; above; above = rows->items[above - 1].parent)
        depth++;
    enum heap_row_kind kind = rows->items[row->parent - 1].kind;
    return row->kind == HEAP_CONTENT ? kind == HEAP_HOLDER || kind == HEAP_REST
                                     : row->kind == HEAP_HOLDER && kind == HEAP_HOLDER && depth <= HEAP_MOST_DEPTH;
}

int memory_loader_add_row(struct memory_loader *loader, struct profile *profile, struct heap_row row)
{
    uint32_t index = loader->snapshots.items[row.snapshot - 1];
    if (index == PROFILE_NONE)
        return 0;
    struct heap_row_vec *rows = &profile->snapshots.items[index].rows;
    if (!has_sound_parent(rows, &row))
        return -EBADMSG;
    TRY(profile_keep_text(profile, &row.name));
    TRY(profile_keep_text(profile, &row.type));
    return vec_push(rows, row);
}

static bool is_replaced(const struct process_history *history, uint32_t recording)
{
    return history->recording == recording || !history->is_alive;
}

void memory_loader_replace(struct memory_loader *loader, const struct profile *profile, const struct identities *known,
                           uint32_t recording, size_t count)
{
    vec_keep(&loader->samples,
             row >= loader->samples.items + count ||
                 !is_replaced(&known->processes.items[profile->threads.items[row->thread].process], recording));
}

static int compare_levels(const void *left, const void *right)
{
    const struct level_event *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->process, b->process);
}

static int compare_snapshots(const void *left, const void *right)
{
    const struct snapshot_event *a = &((const struct heap_snapshot *)left)->event,
                                *b = &((const struct heap_snapshot *)right)->event;
    return COMPARE(a->time, b->time) ?: COMPARE(a->id, b->id);
}

/* Of the levels from before the start, each process's last one moves there. */
static int drop_early_levels(struct profile *profile)
{
    bool *has_one = calloc(profile->processes.count + 1, sizeof(*has_one));
    if (!has_one)
        return -ENOMEM;
    for (size_t i = profile->levels.count; i-- > 0;) {
        struct level_event *level = &profile->levels.items[i];
        if (level->time >= profile->start)
            continue;
        level->time = has_one[level->process] ? -1 : profile->start;
        level->peak_rss = level->rss;
        has_one[level->process] = true;
    }
    vec_keep(&profile->levels, row->time >= 0);
    free(has_one);
    return 0;
}

int memory_loader_finish(struct memory_loader *loader, struct profile *profile)
{
    vec_each(sample, &loader->samples)
        TRY(vec_push(&profile->samples, *sample));
    vec_sort(&profile->levels, compare_levels);
    vec_sort(&profile->snapshots, compare_snapshots);
    return drop_early_levels(profile);
}

void memory_loader_release(struct memory_loader *loader)
{
    map_release(&loader->last_levels);
    vec_release(&loader->snapshots);
    vec_release(&loader->samples);
}
