/* The table of commands. Each is defined in the file of its name; options.h says how. */
#pragma once

#include "cli/parse/options.h"

#define DEFAULT_COMMAND "record"

extern const struct command record_command, report_command, requests_command, annotate_command, diff_command;
extern const struct command top_command, dump_command, heap_command, serve_command, agent_command, doctor_command,
    attend_command;

/* In the order of --help, ended by NULL. */
extern const struct command *const commands[];

/* NULL if there is none of that name. */
const struct command *command_find(const char *name);

/* The command that a mistyped word begins like, or NULL. */
const struct command *command_like(const char *word);
