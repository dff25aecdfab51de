#include "inspect/heap/read/space.h"

#include <string.h>
#include <unistd.h>

#include "base/common.h"
#include "base/containers/sorted.h"

#define LARGEST_SURVEY (UINT64_C(64) << 30) /* of a region. Larger ones are reservations */
#define SURVEY_STEP 4096                    /* pages */
#define READS_OF_EACH_BYTE 64
#define SPARE_BUDGET (INT64_C(256) << 20)
#define COST_OF_A_CALL 512

static int survey_region(struct space *space, const struct region *region, uint8_t **out)
{
    uint64_t entries[SURVEY_STEP], count = (region->end - region->start) / space->page_size;
    uint8_t *states = *out = calloc(count + 1, 1);
    if (!states)
        return -ENOMEM;
    for (uint64_t done = 0; done < count; done += SURVEY_STEP) {
        size_t step = MIN(count - done, SURVEY_STEP);
        if (pread(space->pagemap, entries, step * 8, (off_t)(region->start / space->page_size + done) * 8) !=
            (ssize_t)step * 8)
            return -ESRCH;
        for (size_t i = 0; i < step; i++)
            states[done + i] = (entries[i] >> 63) * PAGE_PRESENT | (entries[i] >> 56 & 1) * PAGE_PRIVATE |
                               (region->swap && entries[i] >> 62 & 1) * PAGE_SWAPPED;
    }
    return 0;
}

int space_survey(struct space *space)
{
    space->page_size = (size_t)sysconf(_SC_PAGESIZE);
    space->budget = SPARE_BUDGET;
    space->lines = malloc((size_t)SPACE_CACHE_LINES * SPACE_LINE_SIZE);
    space->states = calloc(space->regions->count + 1, sizeof(*space->states));
    if (!space->lines || !space->states)
        return -ENOMEM;
    vec_each(region, space->regions) {
        space->has_swap |= region->swap > 0;
        space->budget += READS_OF_EACH_BYTE * region->rss;
        if ((region->rss || region->swap) && region->end - region->start <= LARGEST_SURVEY)
            TRY(survey_region(space, region, &space->states[region - space->regions->items]));
    }
    return 0;
}

void space_release(struct space *space)
{
    for (size_t i = 0; space->states && i < space->regions->count; i++)
        free(space->states[i]);
    free((void *)space->states);
    free(space->lines);
    vec_release(&space->buffer);
}

const struct region *space_region(const struct space *space, uint64_t address)
{
    const struct region *region = sorted_floor(space->regions, address);
    return region && address < region->end ? region : NULL;
}

uint8_t space_state(const struct space *space, uint64_t address)
{
    const struct region *region = space_region(space, address);
    const uint8_t *states = region ? space->states[region - space->regions->items] : NULL;
    return states ? states[(address - region->start) / space->page_size] : region && region->swap ? PAGE_SWAPPED : 0;
}

bool space_read(struct space *space, uint64_t address, void *out, size_t size)
{
    if (address < space->page_size || address >> 56 || space->budget < 0)
        return false;
    for (uint64_t at = address & -space->page_size; space->has_swap && at < address + size; at += space->page_size) {
        if (space_state(space, at) & PAGE_SWAPPED)
            return false;
    }
    ssize_t got = pread(space->memory, out, size, (off_t)address);
    space->budget -= MAX(got, 0) + COST_OF_A_CALL;
    return got == (ssize_t)size;
}

bool space_peek(struct space *space, uint64_t address, void *out, size_t size)
{
    uint64_t start = address & -(uint64_t)SPACE_LINE_SIZE, line = start / SPACE_LINE_SIZE % SPACE_CACHE_LINES;
    if (!start || size > start + SPACE_LINE_SIZE - address)
        return space_read(space, address, out, size);
    if (space->line_of[line] != start) {
        space->line_of[line] = space_read(space, start, space->lines[line], SPACE_LINE_SIZE) ? start : 0;
        if (!space->line_of[line])
            return false;
    }
    space->budget -= (int64_t)size;
    memcpy(out, &space->lines[line][address - start], size);
    return space->budget >= 0;
}

void space_forget(struct space *space)
{
    memset(space->line_of, 0, sizeof(space->line_of));
}

uint64_t space_word(struct space *space, uint64_t address)
{
    uint64_t word;
    return space_peek(space, address, &word, sizeof(word)) ? word : 0;
}

const uint64_t *space_words(struct space *space, uint64_t address, uint64_t count)
{
    /* A length that is garbage must not be allocated. */
    bool is_long = count * 8 > SPACE_LINE_SIZE;
    if (count >> 32 || (is_long && !space_read(space, address + count * 8 - 1, &(char){0}, 1)) ||
        vec_reserve(&space->buffer, count + 1) < 0)
        return NULL;
    return !count || space_peek(space, address, space->buffer.items, count * 8) ? space->buffer.items : NULL;
}

void space_each_word(struct space *space, const struct region *region,
                     void (*visit)(void *context, uint64_t address, uint64_t word), void *context)
{
    uint64_t words[SPACE_LINE_SIZE / 8];
    for (uint64_t at = region->start; at < region->end && space->budget >= 0; at += sizeof(words)) {
        if (!(space_state(space, at) & PAGE_PRESENT) || !space_read(space, at, words, sizeof(words)))
            continue;
        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
            visit(context, at + i * 8, words[i]);
    }
}
