#include "cli/commands/commands.h"

#include <string.h>

#include "cli/parse/nearest.h"

const struct command *const commands[] = {
    &record_command,
    &report_command,
    &requests_command,
    &annotate_command,
    &diff_command,
    &top_command,
    &dump_command,
    &heap_command,
    &serve_command,
    &agent_command,
    &doctor_command,
    &attend_command,
    NULL,
};

const struct command *command_find(const char *name)
{
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    return NULL;
}

const struct command *command_like(const char *word)
{
    struct nearest nearest = {.typed = word};

    for (const struct command *const *command = commands; *command; command++)
        nearest_consider(&nearest, (*command)->name);

    const char *name = nearest_if_like(&nearest);
    return name ? command_find(name) : NULL;
}
