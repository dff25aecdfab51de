#include "inspect/proc/service/environment.h"

#include <string.h>

#include "base/text/search.h"
#include "base/text/strbuf.h"
#include "inspect/proc/memory.h"
#include "inspect/proc/process.h"

#define MOST_BYTES (1 << 20)
#define MOST_VARIABLES 16384

struct search {
    struct environ_place place;
    const char *prefix;
    char value[ENVIRONMENT_LONGEST_VALUE + 1];
};

char *environment_find(const char *environment, size_t size, const char *prefix)
{
    for (const char *at = environment; at < environment + size; at += strlen(at) + 1) {
        if (starts_with(at, prefix) && at[strlen(prefix)])
            return strndup(at + strlen(prefix), ENVIRONMENT_LONGEST_VALUE);
    }
    return NULL;
}

/* By the byte, since the text may end where its mapping does. */
static int read_value(const struct memory *memory, uint64_t address, char *value)
{
    for (size_t i = 0; i < ENVIRONMENT_LONGEST_VALUE && (i == 0 || value[i - 1]); i++)
        TRY(memory_get(memory, address + i, &value[i], 1));
    return 0;
}

static int search_copy(const struct memory *memory, void *data)
{
    struct search *search = data;
    size_t length = strlen(search->prefix);
    uint64_t list = search->place.address, text;
    char name[ENVIRONMENT_LONGEST_VALUE];

    for (int steps = 1 + search->place.is_pointer; steps > 0; steps--)
        TRY(memory_get(memory, list, &list, sizeof(list)));
    for (size_t i = 0; i < MOST_VARIABLES && length <= sizeof(name); i++) {
        TRY(memory_get(memory, list + i * sizeof(text), &text, sizeof(text)));
        if (!text)
            break;
        if (memory_get(memory, text, name, length) == 0 && memcmp(name, search->prefix, length) == 0)
            return read_value(memory, text + length, search->value);
    }
    return -ENOENT;
}

char *environment_read(pid_t pid, struct environ_place place, const char *prefix)
{
    struct strbuf shown = {0};
    char *value = NULL;
    bool is_overwritten = false;

    if (process_read_locked_file(pid, "environ", MOST_BYTES, &shown) >= 0 && shown.length) {
        value = environment_find(shown.data, shown.length, prefix);
        is_overwritten = !memchr(shown.data, '=', shown.length) || memmem(shown.data, shown.length, "\0\0", 2);
        explicit_bzero(shown.data, shown.length);
    }
    strbuf_release(&shown);

    struct search search = {place, prefix, ""};
    if (!value && is_overwritten && place.address && memory_visit(pid, search_copy, &search, sizeof(search)) == 0 &&
        search.value[0])
        value = strdup(search.value);
    return value;
}
