/* Finds the command, parses its options, runs it, and turns its result into the exit status. */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/secrets/mask.h"
#include "base/text/parse.h"
#include "cli/commands/commands.h"
#include "cli/parse/help.h"
#include "cli/parse/manual.h"
#include "record/capture/probes.h"
#include "store/sqlite/writer.h"

static bool is_word(const char *argument, const char *word)
{
    return argument && strcmp(argument, word) == 0;
}

/* Were one closed, the first file that we open would take its place, and messages would be written into it. */
static void open_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) != fd)
            exit(EXIT_FAILURE);
}

static void prepare_process(const struct command *command, struct inherited *inherited)
{
    inherited_save(inherited);

    /* A descriptor for each CPU, process and probe soon passes the usual soft limit of 1024. */
    struct rlimit descriptors = {inherited->descriptors.rlim_max, inherited->descriptors.rlim_max};
    setrlimit(RLIMIT_NOFILE, &descriptors);
    signal(SIGXFSZ, SIG_IGN);
    /* The other commands end quietly under `| head`, as any filter does. */
    if (command->profiles)
        signal(SIGPIPE, SIG_IGN);
}

static int run_command(const struct command *command, char **arguments)
{
    struct invocation call = {0};
    void *settings = calloc(1, MAX(command->settings_size, 1));
    int status = EXIT_SUCCESS;

    if (!settings)
        return EXIT_FAILURE;
    if (command->defaults)
        memcpy(settings, command->defaults, command->settings_size);

    if (options_parse(command, arguments, settings, &call) < 0) {
        status = EXIT_USAGE;
    } else if (call.wants_help) {
        help_print_command(stdout, command);
    } else {
        prepare_process(command, &call.inherited);
        status = command->run(settings, &call);
    }
    if (status == -ENOMEM)
        log_error("out of memory");
    options_release(command, settings, &call);
    free(settings);
    return status < 0 ? EXIT_FAILURE : status;
}

static int refuse_command(const char *word)
{
    const char *ending = strrchr(word, '.');

    if (isdigit((unsigned char)*word) && !ending)
        log_error("'%s' is not a command\n  To profile that process, write: pf2-bpf -p %s", word, word);
    else if (parse_has_ending(word, ".pf2"))
        log_error("'%s' is not a command\n  To read that recording, write: pf2-bpf report %s", word, word);
    else if (!ending && command_like(word))
        log_error("'%s' is not a command\n  Did you mean %s? To profile a program, put -- before it.", word,
                  command_like(word)->name);
    else
        log_error("'%s' is not a command\n  `pf2-bpf --help` lists them. To profile a program, put -- before it.",
                  word);
    return EXIT_USAGE;
}

/* `topic` may be NULL. */
static void print_help(const char *topic)
{
    const struct command *command = topic ? command_find(topic) : NULL;

    if (command)
        help_print_command(stdout, command);
    else if (is_word(topic, "manual"))
        manual_print(stdout);
    else if (is_word(topic, "bash"))
        completion_print_bash(stdout);
    else if (is_word(topic, "zsh"))
        completion_print_zsh(stdout);
    else
        help_print_program(stdout);
}

static int dispatch(char **arguments)
{
    if (is_word(arguments[0], "--version") || is_word(arguments[0], "-V")) {
        puts("pf2-bpf " PF2_VERSION);
        return EXIT_SUCCESS;
    }
    if (is_word(arguments[0], "--help") || is_word(arguments[0], "-h") || is_word(arguments[0], "help")) {
        print_help(arguments[1]);
        return EXIT_SUCCESS;
    }
    if ((is_word(arguments[0], "--verbose") || is_word(arguments[0], "-v")) && arguments[1] &&
        command_find(arguments[1])) {
        log_set_level(LOG_LEVEL_DEBUG);
        arguments++;
    }

    const char *name = arguments[0] && arguments[0][0] != '-' ? *arguments++ : DEFAULT_COMMAND;
    const struct command *command = command_find(name);
    return command ? run_command(command, arguments) : refuse_command(mask_argument(name).text);
}

int main(int argc, char **argv)
{
    open_standard_descriptors();
    store_set_up();
    int status = dispatch(argc > 0 ? argv + 1 : argv);

    if (status == EXIT_SUCCESS && fflush(stdout) != 0 && errno != EPIPE) {
        log_error("cannot write to standard output: %m");
        status = EXIT_FAILURE;
    }
    probes_await_removals();
    return status;
}
