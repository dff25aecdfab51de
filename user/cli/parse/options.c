#include "cli/parse/options.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/secrets/mask.h"
#include "base/text/parse.h"
#include "base/text/strbuf.h"
#include "cli/parse/environment.h"
#include "cli/parse/nearest.h"

struct common_settings {
    bool help, verbose;
};

const struct option_spec common_options[] = {
    {"verbose", 'v', NULL, "say more about what is being done", OPTION_FLAG,
     .offset = offsetof(struct common_settings, verbose)},
    {"help", 'h', NULL, "show this help", OPTION_FLAG, .offset = offsetof(struct common_settings, help)},
    {0},
};

/* An option, and where its value goes. */
struct slot {
    const struct option_spec *option;
    void *field;
    bool is_given;
};

struct parser {
    const struct command *command;
    VEC(struct slot) slots;
    char **next;
};

const char *option_choice(const struct option_spec *option, size_t index)
{
    if (option->choice_at)
        return option->choice_at(index);
    return option->choices ? option->choices[index] : NULL;
}

static int store_choice(const struct slot *slot, const char *source, const char *text)
{
    struct strbuf known = {0};
    const char *word;
    size_t index = 0;

    for (; (word = option_choice(slot->option, index)) && !parse_is_word(text, word); index++)
        strbuf_printf(&known, "%s%s", index ? ", " : "", word);
    if (word)
        *(int *)slot->field = (int)index;
    else
        log_error("%s cannot be '%s'\n  Give one of: %s.", source, text, strbuf_text(&known));
    strbuf_release(&known);
    return word ? 0 : -EINVAL;
}

/* Only a flag from the environment has a text. */
static const char *store_flag(const char *text, bool *flag)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};

    *flag = true;
    for (size_t i = 0; text && i < ARRAY_SIZE(words); i++) {
        if (parse_is_word(text, words[i])) {
            *flag = i % 2;
            return NULL;
        }
    }
    return text ? "1 or 0" : NULL;
}

static const char *store_milliseconds(const char *text, double *milliseconds)
{
    int64_t time;

    if (parse_time(text, NS_PER_MS, &time) < 0 || time == 0)
        return "a time above 0, such as 10ms or 500us";
    *milliseconds = (double)time / NS_PER_MS;
    return NULL;
}

/* Returns NULL, or what a right value is like. */
static const char *store_value(const struct option_spec *option, const char *text, void *field)
{
    switch (option->kind) {
    case OPTION_FLAG:
        return store_flag(text, field);
    case OPTION_TEXT:
        *(const char **)field = text;
        return *text ? NULL : "a value that is not empty";
    case OPTION_LIST:
        return *text && vec_push((struct text_vec *)field, text) == 0 ? NULL : "a value that is not empty";
    case OPTION_TIME:
        return parse_time(text, NS_PER_S, field) == 0 && *(int64_t *)field > 0
                   ? NULL
                   : "a time above 0, such as 500ms, 30s, 5m or 1h";
    case OPTION_RATE:
        return parse_rate(text, field) == 0 && *(double *)field > 0 ? NULL : "a rate above 0, such as 99 or 99Hz";
    case OPTION_MILLISECONDS:
        return store_milliseconds(text, field);
    case OPTION_COUNT:
        return parse_count(text, field) == 0 ? NULL : "a whole number";
    case OPTION_PIDS:
        return parse_pids(text, field) == 0 ? NULL : "process ids, such as 4242 or 4242,4250";
    default:
        return option->parse(text, field);
    }
}

/* `source` is the option as the user spelt it. */
static int store(struct slot *slot, const char *source, const char *text)
{
    if (slot->is_given && text && slot->option->kind == OPTION_TEXT && strcmp(*(const char **)slot->field, text) != 0) {
        log_error("%s is given twice, and takes one value\n  Leave out one of them.", source);
        return -EINVAL;
    }
    slot->is_given = true;
    if (slot->option->kind == OPTION_CHOICE)
        return store_choice(slot, source, text);

    const char *wanted = store_value(slot->option, text, slot->field);
    if (wanted)
        log_error("%s cannot be '%s'\n  Give %s.", source, mask_argument(text).text, wanted);
    return wanted ? -EINVAL : 0;
}

/* `attached` is a value within the same argument, or NULL. */
static int take_option(struct parser *parser, struct slot *slot, const char *source, const char *attached)
{
    const struct option_spec *option = slot->option;

    if (option->kind == OPTION_FLAG && attached) {
        log_error("%s takes no value\n  Leave out '=%s'.", source, attached);
        return -EINVAL;
    }
    if (option->kind == OPTION_FLAG || attached)
        return store(slot, source, attached);
    if (!*parser->next || strncmp(*parser->next, "--", 2) == 0) {
        log_error("%s needs a value\n  Write: %s %s", source, source, option->value);
        return -EINVAL;
    }
    return store(slot, source, *parser->next++);
}

static int refuse_option(struct parser *parser, const char *source)
{
    const char *name = parser->command->name;
    struct nearest search = {.typed = source + strspn(source, "-")};

    vec_each(slot, &parser->slots)
        nearest_consider(&search, slot->option->name);

    const char *nearest = nearest_if_like(&search);
    if (nearest)
        log_error("%s has no option %s\n  Did you mean --%s? See: pf2-bpf %s --help", name, source, nearest, name);
    else
        log_error("%s has no option %s\n  See: pf2-bpf %s --help", name, source, name);
    return -EINVAL;
}

static int take_long(struct parser *parser, const char *argument)
{
    size_t length = strcspn(argument, "=");
    char source[64] = {0};

    memcpy(source, argument, MIN(length, sizeof(source) - 1));
    vec_each(slot, &parser->slots)
        if (strcmp(slot->option->name, source + 2) == 0)
            return take_option(parser, slot, source, argument[length] ? argument + length + 1 : NULL);
    return refuse_option(parser, source);
}

static struct slot *find_letter(struct parser *parser, char letter)
{
    vec_each(slot, &parser->slots)
        if (slot->option->letter == letter)
            return slot;
    return NULL;
}

/* -qd5 is -q -d 5. */
static int take_letters(struct parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        const char source[] = {'-', *letters, '\0'};
        struct slot *slot = find_letter(parser, *letters);
        if (!slot)
            return refuse_option(parser, source);
        if (slot->option->kind != OPTION_FLAG)
            return take_option(parser, slot, source, letters[1] ? letters + 1 : NULL);
        TRY(take_option(parser, slot, source, NULL));
    }
    return 0;
}

static int take_rest(struct parser *parser, struct invocation *call)
{
    if (!parser->command->profiles) {
        while (*parser->next)
            TRY(vec_push(&call->operands, *parser->next++));
        return 0;
    }
    if (!*parser->next) {
        log_error("no command follows --\n  Name the program to profile: pf2-bpf %s -- ruby app.rb",
                  parser->command->name);
        return -EINVAL;
    }
    call->program = parser->next;
    return 0;
}

static int take_arguments(struct parser *parser, struct invocation *call)
{
    while (*parser->next) {
        const char *argument = *parser->next++;
        if (strcmp(argument, "--") == 0)
            return take_rest(parser, call);
        if (argument[0] == '-' && argument[1] == '-')
            TRY(take_long(parser, argument));
        else if (argument[0] == '-' && argument[1])
            TRY(take_letters(parser, argument + 1));
        else
            TRY(vec_push(&call->operands, argument));
    }
    return 0;
}

static int take_environment(struct parser *parser)
{
    VEC(const char *) names = {0};
    int result = 0;

    vec_each(slot, &parser->slots) {
        struct variable_name variable = environment_name(slot->option->name);
        const char *text = environment_value(variable.text);
        if (!slot->is_given && text)
            TRY(store(slot, variable.text, text));
    }
    if (!parser->command->other_variables)
        return 0;
    vec_each(slot, &parser->slots)
        result = result ?: vec_push(&names, slot->option->name);
    for (const char *const *other = parser->command->other_variables; *other; other++)
        result = result ?: vec_push(&names, *other);
    if (result == 0)
        environment_warn_of_unknown(names.items, names.count);
    vec_release(&names);
    return result;
}

static int check_operands(const struct command *command, const struct text_vec *operands)
{
    const char *name = command->name;

    if (operands->count < command->min_operands) {
        log_error("%s needs more arguments\n  Write: pf2-bpf %s %.*s", name, name, (int)strcspn(command->usage, "\n"),
                  command->usage);
        return -EINVAL;
    }
    if (operands->count <= command->max_operands)
        return 0;

    struct masked_text shown = mask_argument(operands->items[command->max_operands]);
    const char *extra = shown.text;
    if (!command->profiles)
        log_error("%s does not expect '%s'\n  See: pf2-bpf %s --help", name, extra, name);
    else if (isdigit((unsigned char)*extra))
        log_error("%s does not expect '%s'\n  To name a process, write: pf2-bpf %s -p %s", name, extra, name, extra);
    else
        log_error("%s does not expect '%s'\n  To run it, write: pf2-bpf %s -- %s", name, extra, name, extra);
    return -EINVAL;
}

static int add_slots(struct parser *parser, const struct option_spec *options, void *settings)
{
    for (const struct option_spec *option = options; option->name; option++)
        TRY(vec_push(&parser->slots, (struct slot){.option = option, .field = (char *)settings + option->offset}));
    return 0;
}

static int parse(struct parser *parser, void *settings, struct invocation *call)
{
    struct common_settings common = {0};

    command_each_group(group, parser->command)
        TRY(add_slots(parser, group->options, (char *)settings + group->offset));
    TRY(add_slots(parser, common_options, &common));
    TRY(take_arguments(parser, call));
    call->wants_help = common.help;
    if (common.help)
        return 0;
    if (parser->command->reads_environment)
        TRY(take_environment(parser));
    if (common.verbose)
        log_set_level(LOG_LEVEL_DEBUG);
    return check_operands(parser->command, &call->operands);
}

int options_parse(const struct command *command, char **arguments, void *settings, struct invocation *call)
{
    struct parser parser = {.command = command, .next = arguments};
    int result = parse(&parser, settings, call);

    vec_release(&parser.slots);
    return result;
}

void options_release(const struct command *command, void *settings, struct invocation *call)
{
    command_each_group(group, command) {
        for (const struct option_spec *option = group->options; option->name; option++) {
            void *field = (char *)settings + group->offset + option->offset;
            if (option->kind == OPTION_LIST)
                vec_release((struct text_vec *)field);
            else if (option->kind == OPTION_PIDS)
                vec_release((struct pid_vec *)field);
        }
    }
    vec_release(&call->operands);
}
