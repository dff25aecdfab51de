#include "report/memory/heaps.h"

#include <string.h>

#include "base/text/units.h"

#define LEFT_OVER 0.1 /* of a holder, at most, if it is to give way to its own */

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct heap_row *rows = context, *a = rows + *(const uint32_t *)left, *b = rows + *(const uint32_t *)right;
    bool is_content = a->kind == HEAP_CONTENT;
    return COMPARE(a->kind, b->kind) ?: (is_content ? COMPARE(b->objects, a->objects) : COMPARE(b->bytes, a->bytes)) ?: COMPARE(a, b);
}

static void sort(const struct heap_table *table, uint32_t *indices, size_t count)
{
    if (count > 1)
        qsort_r(indices, count, sizeof(*indices), compare_rows, table->rows.items);
}

static int link_rows(struct heap_table *table)
{
    uint32_t top = table->rows.count;
    TRY(vec_reserve(&table->below, top + 1));
    for (uint32_t i = 0; i < top + 3; i++)
        TRY(vec_push(&table->first_below, 0));
    uint32_t *first = table->first_below.items;
    vec_each(row, &table->rows)
        first[(row->parent ? row->parent - 1 : top) + 2]++;
    for (uint32_t i = 1; i < top + 3; i++)
        first[i] += first[i - 1];
    vec_each(row, &table->rows)
        table->below.items[first[(row->parent ? row->parent - 1 : top) + 1]++] = row - table->rows.items;
    for (uint32_t i = 0; i <= top; i++)
        sort(table, table->below.items + first[i], first[i + 1] - first[i]);
    return 0;
}

static int list_holders(struct heap_table *table,
                        uint32_t index) // NOLINT(misc-no-recursion): HEAP_MOST_DEPTH bounds it
{
    const struct heap_row *row = &table->rows.items[index];
    int64_t inner = 0;
    heap_each_below(below, table, index) inner +=
        table->rows.items[*below].kind == HEAP_HOLDER ? table->rows.items[*below].bytes : 0;
    if (row->bytes && (double)llabs(row->bytes - inner) > LEFT_OVER * (double)llabs(row->bytes))
        return vec_push(&table->holders, index);
    heap_each_below(below, table, index)
        TRY(table->rows.items[*below].kind == HEAP_HOLDER ? list_holders(table, *below) : 0);
    return 0;
}

static int rank(struct heap_table *table)
{
    TRY(link_rows(table));
    heap_each_below(index, table, table->rows.count)
    {
        const struct heap_row *row = &table->rows.items[*index];
        if (row->kind == HEAP_CLASS && (row->objects || row->bytes))
            TRY(vec_push(&table->classes, *index));
        else if (row->kind == HEAP_HOLDER)
            TRY(list_holders(table, *index));
        else if (row->kind == HEAP_REST)
            TRY(vec_push(&table->rests, *index));
    }
    sort(table, table->holders.items, table->holders.count);
    return 0;
}

/* A holder is known by its path, wherever it stands, and a content by that and its class. */
static uint64_t key_of(const struct heap_row_vec *rows, const struct heap_row *row)
{
    const struct heap_row *holder = row->kind == HEAP_CONTENT ? &rows->items[row->parent - 1] : row;
    uint64_t key = hash_bytes(holder->name, strlen(holder->name)) + 2ULL * holder->kind + !holder->type;
    return holder == row ? key : hash_mix(key) ^ hash_bytes(row->name, strlen(row->name));
}

/* A snapshot without holders has kept the old, so then both must count those. */
static void add_change(struct heap_row *change, const struct heap_row *row, int sign, bool has_holders)
{
    bool is_class = row->kind == HEAP_CLASS;
    change->objects += sign * (!is_class ? row->objects : has_holders ? row->kept_objects : row->old_objects);
    change->old_objects += sign * row->old_objects;
    change->private_bytes += sign * MAX(row->private_bytes, 0);
    if (!is_class || has_holders || row->kept_objects == row->old_objects)
        change->bytes += sign * MAX(is_class ? row->kept_bytes : row->bytes, 0);
    else
        change->bytes += sign * (int64_t)((double)row->bytes * share_of(row->old_objects, row->objects));
}

/* `places` maps a key to 1 + the index of its change. */
static int add_changes(struct heap_row_vec *changes, struct map *places, const struct heap_row_vec *rows, int sign,
                       bool has_holders)
{
    vec_each(row, rows) {
        if (!has_holders && row->kind > HEAP_CLASS)
            continue;
        struct map_entry *place = map_insert(places, key_of(rows, row));
        if (!place)
            return -ENOMEM;
        if (!place->number) {
            uint32_t parent = row->parent ? map_find(places, key_of(rows, &rows->items[row->parent - 1]))->number : 0;
            TRY(vec_push(
                changes,
                (struct heap_row){.kind = row->kind, parent, row->name, row->type, .is_estimate = row->is_estimate}));
            place->number = changes->count;
        }
        add_change(&changes->items[place->number - 1], row, sign, has_holders);
    }
    return 0;
}

static int fill(struct heap_view *view, const struct heap_snapshot *now, const struct heap_snapshot *before)
{
    vec_each(row, &now->rows) {
        TRY(vec_push(&view->state.rows, *row));
        if (row->kind != HEAP_CLASS)
            continue;
        view->objects += row->objects;
        view->bytes += row->bytes;
        view->old_objects += row->old_objects;
        view->kept_objects += row->kept_objects;
    }
    for (size_t i = 0; before && i < before->rows.count; i++)
        view->bytes_before += before->rows.items[i].kind == HEAP_CLASS ? before->rows.items[i].bytes : 0;
    struct map places = {0};
    bool has_holders = before && !now->event.no_holders && !before->event.no_holders;
    int error = before ? add_changes(&view->growth.rows, &places, &now->rows, 1, has_holders)
                             ?: add_changes(&view->growth.rows, &places, &before->rows, -1, has_holders)
                       : 0;
    map_release(&places);
    return error ?: rank(&view->state) ?: rank(&view->growth);
}

/* How alike two processes are: 2 for the same, 1 for the same command. */
static int likeness(const struct process_event *one, const struct process_event *other)
{
    return one->pid == other->pid && one->start_time == other->start_time ? 2
                                                                          : strcmp(one->command, other->command) == 0;
}

static const struct heap_snapshot *find_before(const struct profile *before, const struct profile *profile,
                                               const struct heap_snapshot *now)
{
    const struct process_event *process = &profile->processes.items[now->event.process];
    const struct heap_snapshot *best = NULL;
    int best_likeness = before && before->processes.count == 1 && profile->processes.count == 1 ? 0 : 1;
    vec_each(snapshot, &(before ?: profile)->snapshots) {
        if (!before && snapshot->event.process == now->event.process)
            return snapshot == now ? NULL : snapshot;
        int alike = before ? likeness(&before->processes.items[snapshot->event.process], process) : -1;
        best = alike >= best_likeness ? snapshot : best;
        best_likeness = MAX(alike, best_likeness);
    }
    return best;
}

int heap_views_build(struct heap_views *views, const struct profile *before, const struct profile *profile)
{
    struct map last = {0};
    int error = 0;
    *views = (struct heap_views){0};
    vec_each(snapshot, &profile->snapshots)
        error = error ?: map_put(&last, snapshot->event.process, snapshot);
    vec_each(process, &profile->processes) {
        const struct heap_snapshot *now = error ? NULL : map_get(&last, process->id),
                                   *earlier = now ? find_before(before, profile, now) : NULL;
        if (!now)
            continue;
        int64_t passed =
            earlier ? now->event.time - earlier->event.time + (before ? profile->unix_start - before->unix_start : 0)
                    : 0;
        error = vec_push(views,
                         (struct heap_view){process, &now->event, earlier ? &earlier->event : NULL, .passed = passed})
                    ?: fill(vec_last(views), now, earlier);
    }
    map_release(&last);
    return error;
}

static void release_table(struct heap_table *table)
{
    vec_release(&table->rows);
    vec_release(&table->classes);
    vec_release(&table->holders);
    vec_release(&table->rests);
    vec_release(&table->below);
    vec_release(&table->first_below);
}

void heap_views_release(struct heap_views *views)
{
    vec_each(view, views) {
        release_table(&view->state);
        release_table(&view->growth);
    }
    vec_release(views);
}

struct heap_row heap_table_part(const struct heap_table *table, enum heap_part part)
{
    bool is_there = part < table->rows.count && table->rows.items[part].kind == HEAP_PART;
    return is_there ? table->rows.items[part]
                    : (struct heap_row){.bytes = FIGURE_UNKNOWN, .private_bytes = FIGURE_UNKNOWN};
}
