/* Writes a synthetic recording, for end-to-end tests and benchmarks. */
#include <stdio.h>
#include <unistd.h>

#include "report/history/rollup.h"
#include "support/synthetic_scenes.h"

static const struct {
    const char *name;
    void (*add)(struct synthetic *made);
} kinds[] = {
    {"empty", NULL},
    {"hostile", synthetic_add_hostile},
    {"deepest", synthetic_add_deepest},
    {"tenants", scene_add_tenants},
    {"states", scene_add_states},
};

static int roll(const char *directory)
{
    struct roller roller = {directory, getuid(), .group = getgid()};
    int error = roller_run(&roller, 0, clock_read(CLOCK_REALTIME));
    roller_release(&roller);
    return error < 0;
}

static int write_windows(char **arguments)
{
    long numbers[5];
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        numbers[i] = strtol(arguments[1 + i], NULL, 10);
    synthetic_write_windows(arguments[0],
                            (struct synthetic_shop){numbers[0] * NS_PER_S, (int)numbers[1], (int)numbers[2],
                                                    (int)numbers[3], numbers[4] * NS_PER_MS});
    return 0;
}

int main(int count, char **arguments)
{
    if (count == 3 && strcmp(arguments[1], "rollups") == 0)
        return roll(arguments[2]);
    if (count == 8 && strcmp(arguments[1], "windows") == 0)
        return write_windows(arguments + 2);

    bool is_rails = count == 4 && strcmp(arguments[1], "rails") == 0;
    size_t kind = 0;
    while (kind < ARRAY_SIZE(kinds) && (count != 3 || strcmp(arguments[1], kinds[kind].name) != 0))
        kind++;
    if (!is_rails && kind == ARRAY_SIZE(kinds)) {
        fputs("usage: synthesize rails FILE SAMPLES\n"
              "       synthesize windows DIR UNIX_START COUNT SPIKE TRAFFIC COST_MS\n"
              "       synthesize rollups DIR\n",
              stderr);
        for (kind = 0; kind < ARRAY_SIZE(kinds); kind++)
            fprintf(stderr, "       synthesize %s FILE\n", kinds[kind].name);
        return 2;
    }

    struct synthetic made;
    synthetic_begin(&made, arguments[2]);
    if (is_rails)
        synthetic_add_rails(&made, strtoul(arguments[3], NULL, 10));
    else if (kinds[kind].add)
        kinds[kind].add(&made);
    synthetic_finish(&made);
    return 0;
}
