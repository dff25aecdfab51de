/*
 * A command is a table: its options, in groups that commands share, and a function to run. The parser, --help, the
 * manual page and shell completion all read that table.
 *
 *     struct greet_settings { const char *name; struct filter_settings filter; };
 *
 *     static const struct option_spec greet_options[] = {
 *         {"name", 'n', "TEXT", "whom to greet", OPTION_TEXT, .offset = offsetof(struct greet_settings, name)},
 *         {0},
 *     };
 *     const struct command greet_command = {
 *         .name = "greet", .summary = "say hello", .usage = "[OPTIONS] FILE", .min_operands = 1, .max_operands = 1,
 *         .groups = {{"Options", greet_options, 0},
 *                    {"Filters", filter_options, offsetof(struct greet_settings, filter)}},
 *         .settings_size = sizeof(struct greet_settings), .run = run_greet,
 *     };
 *
 * Then give it a row in commands.c. Every command also takes --help and --verbose.
 */
#pragma once

#include "base/containers/vec.h"
#include "cli/parse/values.h"
#include "inspect/proc/inherited.h"

#define EXIT_USAGE 2
#define COMMAND_MAX_GROUPS 6

struct text_vec {
    VEC_OF(const char *);
};

/* What an option stores, and in a field of which type. */
enum option_kind {
    OPTION_FLAG,         /* bool */
    OPTION_TEXT,         /* const char *: a second, other value is refused, since one would be lost */
    OPTION_LIST,         /* struct text_vec: the option may repeat */
    OPTION_CHOICE,       /* int or an enum: the index of the word in `choices` or `choice_at` */
    OPTION_TIME,         /* int64_t: nanoseconds, above 0 */
    OPTION_RATE,         /* double: hertz, above 0 */
    OPTION_MILLISECONDS, /* double: a time above 0, which needs no unit */
    OPTION_COUNT,        /* int, 0 or more */
    OPTION_PIDS,         /* struct pid_vec: the option may repeat */
    OPTION_CUSTOM,       /* whatever `parse` stores */
};

/* A list of these ends with {0}. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order in which a row reads best
struct option_spec {
    const char *name;
    char letter;       /* 0 if it has none */
    const char *value; /* its name in the help; NULL for a flag. FILE, DIR and PATH complete as file names */
    const char *help;  /* lower case, no full stop. The choices are listed after it */
    enum option_kind kind;
    size_t offset; /* of its field in the group's struct */

    const char *const *choices;             /* ended by NULL */
    const char *(*choice_at)(size_t index); /* for words that another table holds; NULL past the last */
    /* Returns NULL, or what a right value is like: "a size such as 2G". */
    const char *(*parse)(const char *text, void *field);
};

struct option_group {
    const char *title;
    const struct option_spec *options;
    size_t offset; /* of the group's struct in the command's settings */
};

/* What is left of a command line once its options are stored. */
struct invocation {
    struct text_vec operands;
    char **program; /* what follows `--`, ended by NULL; NULL if nothing does */
    bool wants_help;
    struct inherited inherited;
};

struct command {
    const char *name;
    const char *summary;     /* one line, lower case */
    const char *usage;       /* what follows the name; a line for each form */
    const char *description; /* paragraphs, which are wrapped; an indented line is kept as it is. May be NULL */
    struct option_group groups[COMMAND_MAX_GROUPS];
    size_t min_operands, max_operands;
    bool profiles;          /* it takes `-- COMMAND`, and outlives a broken pipe */
    bool reads_environment; /* PF2_BPF_NO_GC stands for --no-gc, unless that is given */
    /* The variables that stand for no option, less PF2_BPF_, up to a NULL. With this, any other gets a warning. */
    const char *const *other_variables;

    size_t settings_size;
    const void *defaults; /* NULL for all zero */
    /* Returns an exit status, or a negative errno whose cause has been logged. */
    int (*run)(void *settings, const struct invocation *call);
};

/*
 * Stores `arguments`, which end with NULL and outlive the settings. Returns -EINVAL for bad usage, which it logs.
 * Call options_release whatever it returns.
 */
int options_parse(const struct command *command, char **arguments, void *settings, struct invocation *call);
void options_release(const struct command *command, void *settings, struct invocation *call);

/* The word of a choice, or NULL past the last. */
const char *option_choice(const struct option_spec *option, size_t index);

/* Visits the groups of a command. */
// NOLINTBEGIN(bugprone-macro-parentheses): it declares `group`
#define command_each_group(group, command)                                                                             \
    for (const struct option_group *group = (command)->groups;                                                         \
         (group) < (command)->groups + COMMAND_MAX_GROUPS && (group)->options; (group)++)
// NOLINTEND(bugprone-macro-parentheses)

/* --help and --verbose. */
extern const struct option_spec common_options[];
