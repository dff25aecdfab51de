#include "record/capture/unwind.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers/map.h"
#include "base/log.h"
#include "record/capture/arena.h"

enum {
    FIRST_ARENA_CELLS = (5 << 20) / sizeof(union unwind_cell), /* a Rails application needs about 4 MiB */
    ARENA_CELLS = (8 << 20) / sizeof(union unwind_cell),
    CELL_LIMIT = (256 << 20) / sizeof(union unwind_cell),
};

/* A table or a code map in an arena. */
struct block {
    uint32_t arena, first_cell;
    size_t users;
    VEC(uint64_t) tables; /* of a code map: the ids of those that it uses */
};

struct unwind_publisher {
    int arenas_fd, code_maps_fd;
    struct arena arenas[UNWIND_MAX_ARENAS];
    int fds[UNWIND_MAX_ARENAS];
    uint32_t arena_count, cell_count;
    struct map tables, code_maps; /* blocks by id */
    bool has_warned;
};

static int add_arena(struct unwind_publisher *publisher, uint32_t size)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
    uint32_t number = publisher->arena_count;
    if (number == UNWIND_MAX_ARENAS || size > CELL_LIMIT - publisher->cell_count)
        return -ENOSPC;

    int fd =
        bpf_map_create(BPF_MAP_TYPE_ARRAY, "unwind_arena", sizeof(uint32_t), sizeof(union unwind_cell), size, &options);
    TRY(fd);
    int result = bpf_map_update_elem(publisher->arenas_fd, &number, &fd, BPF_ANY);
    if (result < 0) {
        close(fd);
        return result;
    }
    publisher->arenas[number].size = size;
    publisher->fds[number] = fd;
    publisher->arena_count++;
    publisher->cell_count += size;
    return 0;
}

static int find_room(struct unwind_publisher *publisher, uint32_t count, struct block *block)
{
    for (block->arena = 0;; block->arena++) {
        if (block->arena == publisher->arena_count)
            TRY(add_arena(publisher, MAX(count, ARENA_CELLS)));
        int result = arena_take(&publisher->arenas[block->arena], count, &block->first_cell);
        if (result != -ENOSPC)
            return result;
    }
}

/* The arena is mapped only for a moment: its pages would otherwise count against this process a second time. */
static int write_cells(int fd, uint32_t first, const void *cells, uint32_t count)
{
    size_t offset = first * sizeof(union unwind_cell);
    size_t size = count * sizeof(union unwind_cell);
    size_t lead = offset % sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, lead + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)(offset - lead));
    if (pages == MAP_FAILED)
        return -errno;
    memcpy(pages + lead, cells, size);
    munmap(pages, lead + size);
    return 0;
}

static int store_cells(struct unwind_publisher *publisher, struct block *block, const void *cells, uint32_t count)
{
    TRY(find_room(publisher, count, block));
    int result = write_cells(publisher->fds[block->arena], block->first_cell, cells, count);
    if (result < 0)
        arena_give_back(&publisher->arenas[block->arena], block->first_cell);
    block->users = result == 0;
    return result;
}

static struct block *add_block(struct map *blocks, uint64_t id)
{
    struct block *block = calloc(1, sizeof(*block));
    if (block && map_put(blocks, id, block) < 0) {
        free(block);
        return NULL;
    }
    return block;
}

/* A block has no cells until it has a user. */
static void remove_block(struct unwind_publisher *publisher, struct map *blocks, uint64_t id)
{
    struct block *block = map_remove(blocks, id);
    if (block->users)
        arena_give_back(&publisher->arenas[block->arena], block->first_cell);
    vec_release(&block->tables);
    free(block);
}

static void remove_code_map(struct unwind_publisher *publisher, uint32_t id)
{
    struct block *code_map = map_get(&publisher->code_maps, id);

    vec_each(table_id, &code_map->tables) {
        struct block *table = map_get(&publisher->tables, *table_id);
        if (table->users > 1)
            table->users--;
        else
            remove_block(publisher, &publisher->tables, *table_id);
    }
    remove_block(publisher, &publisher->code_maps, id);
}

static int use_table(struct unwind_publisher *publisher, const struct unwind_table *table, struct unwind_range *range)
{
    struct block *block = map_get(&publisher->tables, table->id);
    if (block) {
        block->users++;
    } else {
        block = add_block(&publisher->tables, table->id);
        if (!block)
            return -ENOMEM;
        int result = store_cells(publisher, block, table->cells, table->cell_count);
        if (result < 0) {
            remove_block(publisher, &publisher->tables, table->id);
            return result;
        }
    }
    range->arena = block->arena;
    range->first_cell = block->first_cell;
    return 0;
}

static void warn_once(struct unwind_publisher *publisher, int error)
{
    if (!publisher->has_warned)
        log_warn("no room for more unwind tables (%s): some native stacks will be incomplete\n"
                 "  Profile fewer processes at once, or use --no-native.",
                 strerror(-error));
    publisher->has_warned = true;
}

/* `cells` has room for a range each, and one to spare since a block cannot be empty. */
static int store_code_map(struct unwind_publisher *publisher, const struct unwind_description *description,
                          struct block *block, union unwind_cell *cells)
{
    struct unwind_code_map map = description->map;

    TRY(vec_reserve(&block->tables, map.range_count));
    for (uint32_t i = 0; i < map.range_count; i++) {
        const struct unwind_table *table = description->tables[i];
        struct unwind_range *range = &cells[i].range;
        *range = description->ranges[i];
        int result = table ? use_table(publisher, table, range) : 0;
        if (result < 0) {
            warn_once(publisher, result);
            *range = (struct unwind_range){.start = range->start, .size = range->size, .kind = UNWIND_UNSUPPORTED};
        } else if (table) {
            block->tables.items[block->tables.count++] = table->id;
        }
    }
    TRY(store_cells(publisher, block, cells, map.range_count + 1));
    map.arena = block->arena;
    map.first_cell = block->first_cell;
    int result = bpf_map_update_elem(publisher->code_maps_fd, &description->id, &map, BPF_ANY);
    return result == -E2BIG ? -ENOSPC : result;
}

int unwind_publish(struct unwind_publisher *publisher, const struct unwind_description *description)
{
    struct block *block = add_block(&publisher->code_maps, description->id);
    if (!block)
        return -ENOMEM;

    union unwind_cell *cells = calloc(description->map.range_count + 1, sizeof(*cells));
    int result = cells ? store_code_map(publisher, description, block, cells) : -ENOMEM;
    free(cells);
    if (result < 0) {
        warn_once(publisher, result);
        remove_code_map(publisher, description->id);
    }
    return result;
}

void unwind_retire(struct unwind_publisher *publisher, uint32_t code_map_id)
{
    bpf_map_delete_elem(publisher->code_maps_fd, &code_map_id);
    remove_code_map(publisher, code_map_id);
}

int unwind_publisher_new(struct bpf_object *object, struct unwind_publisher **out)
{
    struct unwind_publisher *publisher = calloc(1, sizeof(*publisher));
    if (!publisher)
        return -ENOMEM;
    publisher->arenas_fd = bpf_object__find_map_fd_by_name(object, "unwind_arenas");
    publisher->code_maps_fd = bpf_object__find_map_fd_by_name(object, "unwind_code_maps");

    int result = add_arena(publisher, FIRST_ARENA_CELLS);
    if (result < 0) {
        log_error("cannot make a BPF map for unwind tables: %s\n  --no-native does without it.", strerror(-result));
        free(publisher);
        return result;
    }
    *out = publisher;
    return 0;
}

static void free_blocks(struct map *blocks)
{
    map_each(entry, blocks) {
        struct block *block = entry->pointer;
        vec_release(&block->tables);
        free(block);
    }
    map_release(blocks);
}

void unwind_publisher_free(struct unwind_publisher *publisher)
{
    if (!publisher)
        return;
    free_blocks(&publisher->tables);
    free_blocks(&publisher->code_maps);
    for (uint32_t i = 0; i < publisher->arena_count; i++) {
        close(publisher->fds[i]);
        vec_release(&publisher->arenas[i].used);
    }
    free(publisher);
}
