#include "inspect/heap/graph/holders.h"

#include <string.h>

#include "base/common.h"
#include "inspect/heap/graph/dominators.h"

#define SMALLEST_HOLDER 4096 /* bytes */
#define MOST_HOLDERS 3000
#define MOST_CONTENTS 12
#define ELEMENT_DIVISOR 4        /* an element of a collection is a holder only if it is this part of its dominator, */
#define LONE_ELEMENT_DIVISOR 100 /* or, if it has none, of the heap */
#define SHARED_DIVISOR 1000

/* What a rank is. From ROLE_HOLDER on it says how deep that holder is. */
enum role {
    ROLE_HELD,
    ROLE_NAMESPACE,
    ROLE_SMALL,
    ROLE_SHARED,
    ROLE_HOLDER,
};

enum rest {
    REST_CODE,
    REST_SMALL,
    REST_OLD,
    REST_YOUNG,
    RESTS,
};

struct content {
    uint32_t row, class;
    int64_t objects, bytes;
};

struct choice {
    const struct graph *graph;
    struct classes *classes;
    struct paths *paths;
    struct heap_row_vec *rows;
    size_t first_row;

    struct dominators tree;
    uint64_t *held; /* bytes, by rank */
    uint8_t *roles;
    uint32_t *row_of;
    struct map shared; /* bytes, by anchor */
    struct map row_keys, content_keys;
    VEC(struct content) contents;
};

static enum role role_of(const struct choice *choice, uint32_t rank, uint64_t smallest)
{
    const struct graph *graph = choice->graph;
    uint32_t node = choice->tree.node[rank], dominator = choice->tree.dominator[rank];
    enum role above = choice->roles[dominator];
    uint64_t held = choice->held[rank];
    if (above != ROLE_NAMESPACE &&
        (held < smallest || above < ROLE_HOLDER || above >= ROLE_HOLDER + HEAP_MOST_DEPTH - 1))
        return ROLE_HELD;
    bool is_element = graph->traits[graph->via[node]] & TRAIT_COLLECTION;
    if (above != ROLE_NAMESPACE)
        return is_element && held < choice->held[dominator] / ELEMENT_DIVISOR ? ROLE_HELD : above + 1;
    if (graph->traits[node] & TRAIT_NAMESPACE)
        return ROLE_NAMESPACE;
    if (held >= smallest && (!is_element || held >= choice->held[0] / LONE_ELEMENT_DIVISOR))
        return ROLE_HOLDER;
    return graph->anchor[node] == node ? ROLE_SMALL : ROLE_SHARED;
}

static int choose(struct choice *choice)
{
    const struct dominators *tree = &choice->tree;
    for (uint32_t rank = tree->count - 1; rank > 0; rank--)
        choice->held[tree->dominator[rank]] += choice->held[rank] += choice->graph->bytes[tree->node[rank]];
    choice->roles[0] = ROLE_NAMESPACE;
    for (uint64_t smallest = SMALLEST_HOLDER, count = UINT32_MAX; count > MOST_HOLDERS; smallest *= 2) {
        count = 0;
        for (uint32_t rank = 1; rank < tree->count; rank++)
            count += (choice->roles[rank] = role_of(choice, rank, smallest)) >= ROLE_HOLDER;
    }
    for (uint32_t rank = 1; rank < tree->count; rank++) {
        if (choice->roles[rank] != ROLE_SHARED)
            continue;
        struct map_entry *entry = map_insert(&choice->shared, choice->graph->anchor[tree->node[rank]]);
        if (!entry)
            return -ENOMEM;
        entry->number += choice->held[rank];
    }
    return 0;
}

/* Holders with one path are one row, and one with its parent's path is part of that. `parent` counts from 1. */
static int place_row(struct choice *choice, uint32_t node, uint32_t parent, bool is_shared, uint32_t *row)
{
    const char *path;
    TRY(paths_name(choice->paths, node, &path));
    if (parent && choice->rows->items[parent - 1].name == path) {
        *row = parent - 1;
        return 0;
    }
    struct map_entry *entry = map_insert(&choice->row_keys, hash_mix((uintptr_t)path) + 2ULL * parent + is_shared);
    if (!entry)
        return -ENOMEM;
    if (!entry->number) {
        const char *type = is_shared ? NULL : intern_value(&choice->classes->names, choice->graph->class[node]);
        TRY(vec_push(choice->rows, (struct heap_row){.kind = HEAP_HOLDER, parent, path, type}));
        entry->number = choice->rows->count;
    }
    *row = entry->number - 1;
    return 0;
}

static int place(struct choice *choice, uint32_t rank)
{
    uint32_t node = choice->tree.node[rank], above = choice->row_of[choice->tree.dominator[rank]];
    uint32_t *row = &choice->row_of[rank], anchor = choice->graph->anchor[node];
    enum role role = choice->roles[rank];
    if (role >= ROLE_HOLDER)
        return place_row(choice, node, role == ROLE_HOLDER ? 0 : above + 1, false, row);
    if (role == ROLE_SHARED &&
        map_find(&choice->shared, anchor)->number >= MAX(choice->held[0] / SHARED_DIVISOR, SMALLEST_HOLDER))
        return place_row(choice, anchor, 0, true, row);
    *row = role == ROLE_HELD ? above : choice->first_row + (role == ROLE_NAMESPACE ? REST_CODE : REST_SMALL);
    return 0;
}

static int add_content(struct choice *choice, struct content more)
{
    struct map_entry *entry = map_insert(&choice->content_keys, (uint64_t)more.row << 32 | more.class);
    if (!entry)
        return -ENOMEM;
    if (!entry->number) {
        TRY(vec_push(&choice->contents, (struct content){more.row, .class = more.class}));
        entry->number = choice->contents.count;
    }
    choice->contents.items[entry->number - 1].objects += more.objects;
    choice->contents.items[entry->number - 1].bytes += more.bytes;
    return 0;
}

/* What is old and unreached is what is old, less the old that were reached; and so for the young. */
static int count_nodes(struct choice *choice)
{
    const struct graph *graph = choice->graph;
    for (uint32_t class = 0; class < choice->classes->sums.count; class ++) {
        const struct class_sum *sum = &choice->classes->sums.items[class];
        TRY(add_content(choice,
                        (struct content){choice->first_row + REST_OLD, class, sum->old_objects, sum->old_bytes}));
        TRY(add_content(choice, (struct content){choice->first_row + REST_YOUNG, class, sum->objects - sum->old_objects,
                                                 sum->bytes - sum->old_bytes}));
    }
    for (uint32_t rank = 1; rank < choice->tree.count; rank++) {
        uint32_t node = choice->tree.node[rank], class = graph->class[node];
        int64_t bytes = (int64_t)graph->bytes[node];
        struct content *unreached = &choice->contents.items[2 * class + !(graph->traits[node] & TRAIT_OLD)];
        unreached->objects--;
        unreached->bytes -= bytes;
        choice->classes->sums.items[class].reached_objects++;
        choice->classes->sums.items[class].reached_bytes += bytes;
        TRY(place(choice, rank));
        TRY(add_content(choice, (struct content){choice->row_of[rank], class, 1, bytes}));
    }
    return 0;
}

static bool is_core(const char *name)
{
    return *name == '[' || !strcmp(name, "String") || !strcmp(name, "Array") || !strcmp(name, "Hash");
}

/* Of two classes with as many objects, the application's own says more. */
static int compare_contents(const void *left, const void *right, void *names)
{
    const struct content *a = left, *b = right;
    return COMPARE(a->row, b->row) ?: COMPARE(b->objects, a->objects)
           ?: COMPARE(is_core(intern_value(names, a->class)), is_core(intern_value(names, b->class)))
           ?: COMPARE(b->bytes, a->bytes) ?: COMPARE(a->class, b->class);
}

static int add_contents(struct choice *choice)
{
    struct heap_row_vec *rows = choice->rows;
    VEC(struct content) own = {0};
    int result = 0;
    vec_each(content, &choice->contents)
        result = result ?: rows->items[content->row].parent ? vec_push(&own, *content) : 0;
    vec_each(content, &own) {
        for (uint32_t above = rows->items[content->row].parent; above; above = rows->items[above - 1].parent)
            result = result
                         ?: add_content(choice,
                                        (struct content){above - 1, content->class, content->objects, content->bytes});
    }
    vec_release(&own);
    TRY(result);

    qsort_r(choice->contents.items, choice->contents.count, sizeof(struct content), compare_contents,
            &choice->classes->names);
    vec_each(content, &choice->contents) {
        rows->items[content->row].objects += content->objects;
        rows->items[content->row].bytes += content->bytes;
        bool is_listed =
            content - choice->contents.items < MOST_CONTENTS || content[-MOST_CONTENTS].row != content->row;
        if (is_listed && content->objects)
            TRY(vec_push(rows, (struct heap_row){.kind = HEAP_CONTENT,
                                                 content->row + 1,
                                                 intern_value(&choice->classes->names, content->class),
                                                 .objects = content->objects,
                                                 content->bytes}));
    }
    return 0;
}

int holders_find(struct graph *graph, struct classes *classes, struct paths *paths, struct heap_row_vec *rows)
{
    static const char *const rests[RESTS] = {"[classes and code]", "[small holders]", "[unreached, old]",
                                             "[unreached, young]"};
    struct choice choice = {graph, classes, paths, rows, .first_row = rows->count};
    int result = graph_reach(graph) ?: dominators_find(&choice.tree, graph);
    choice.held = calloc(choice.tree.count + 1ULL, sizeof(*choice.held));
    choice.roles = calloc(choice.tree.count + 1ULL, sizeof(*choice.roles));
    choice.row_of = calloc(choice.tree.count + 1ULL, sizeof(*choice.row_of));
    result = result ?: choice.held && choice.roles && choice.row_of ? vec_reserve(&choice.contents, 1) : -ENOMEM;
    for (int rest = 0; rest < RESTS; rest++)
        result = result ?: vec_push(rows, (struct heap_row){.kind = HEAP_REST, .name = rests[rest]});
    result = result ?: choose(&choice) ?: count_nodes(&choice) ?: add_contents(&choice);

    dominators_release(&choice.tree);
    free(choice.held);
    free(choice.roles);
    free(choice.row_of);
    map_release(&choice.shared);
    map_release(&choice.row_keys);
    map_release(&choice.content_keys);
    vec_release(&choice.contents);
    return result;
}
