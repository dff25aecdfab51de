#include "report/load/filter.h"

#include <stdio.h>

#include "base/log.h"

enum pattern {
    PATTERN_FOCUS,
    PATTERN_IGNORE,
};

static int compile(struct filter *filter, enum pattern pattern, const char *text)
{
    if (!text)
        return 0;
    int code = regcomp(&filter->patterns[pattern], text, REG_EXTENDED | REG_NOSUB);
    if (code != 0) {
        char cause[128];
        regerror(code, &filter->patterns[pattern], cause, sizeof(cause));
        log_error("cannot use the regular expression '%s': %s\n  Put a backslash before ( [ { + * ? to match them.",
                  text, cause);
        return -EINVAL;
    }
    filter->compiled |= 1 << pattern;
    return 0;
}

int filter_init(struct filter *filter, const struct profile_filter *given)
{
    *filter = (struct filter){0};
    if (given)
        filter->given = *given;
    TRY(compile(filter, PATTERN_FOCUS, filter->given.focus));
    return compile(filter, PATTERN_IGNORE, filter->given.ignore);
}

void filter_release(struct filter *filter)
{
    for (size_t pattern = 0; pattern < ARRAY_SIZE(filter->patterns); pattern++) {
        if (filter->compiled & 1 << pattern)
            regfree(&filter->patterns[pattern]);
    }
    vec_release(&filter->function_matches);
    vec_release(&filter->stack_matches);
    vec_release(&filter->label_verdicts);
}

bool filter_keeps_process(const struct filter *filter, const struct process_event *process)
{
    for (size_t i = 0; i < filter->given.pid_count; i++) {
        if (filter->given.pids[i] == process->pid)
            return true;
    }
    return filter->given.pid_count == 0;
}

static bool has_label(const struct label_set *set, const char *pair)
{
    vec_each(label, set) {
        size_t length = strlen(label->key);
        if (strncmp(pair, label->key, length) == 0 && pair[length] == '=' && !strcmp(pair + length + 1, label->value))
            return true;
    }
    return false;
}

static int judge_labels(struct filter *filter, const struct profile *profile)
{
    while (filter->label_verdicts.count < profile->label_sets.count) {
        bool has_all = true;
        for (size_t i = 0; i < filter->given.label_count; i++)
            has_all &= has_label(&profile->label_sets.items[filter->label_verdicts.count], filter->given.labels[i]);
        TRY(vec_push(&filter->label_verdicts, has_all));
    }
    return 0;
}

static bool matches_function(const regex_t *pattern, const struct profile_function *function)
{
    return regexec(pattern, function->name, 0, NULL, 0) == 0 ||
           (function->kind == FRAME_RUBY && *function->path && regexec(pattern, function->path, 0, NULL, 0) == 0);
}

static int match_stacks(struct filter *filter, const struct profile *profile)
{
    while (filter->function_matches.count < profile->functions.count) {
        const struct profile_function *function = &profile->functions.items[filter->function_matches.count];
        uint8_t matches = 0;
        for (size_t pattern = 0; pattern < ARRAY_SIZE(filter->patterns); pattern++) {
            if (filter->compiled & 1 << pattern && matches_function(&filter->patterns[pattern], function))
                matches |= 1 << pattern;
        }
        TRY(vec_push(&filter->function_matches, matches));
    }
    TRY(vec_reserve(&filter->stack_matches, profile->stacks.count));
    uint8_t *matches = filter->stack_matches.items;
    for (size_t stack = filter->stack_matches.count; stack < profile->stacks.count; stack++) {
        struct trie_node node = profile->stacks.items[stack];
        matches[stack] =
            stack ? matches[node.parent] | filter->function_matches.items[profile->frames.items[node.value].function]
                  : 0;
    }
    filter->stack_matches.count = profile->stacks.count;
    return 0;
}

int filter_keeps_stack(struct filter *filter, const struct profile *profile, uint32_t stack, uint32_t labels)
{
    if (filter->given.label_count) {
        TRY(judge_labels(filter, profile));
        if (!filter->label_verdicts.items[labels])
            return 0;
    }
    if (!filter->compiled)
        return 1;
    TRY(match_stacks(filter, profile));
    return filter->stack_matches.items[stack] == (filter->compiled & 1 << PATTERN_FOCUS);
}

bool filter_cuts_threads(const struct filter *filter)
{
    return filter->compiled || filter->given.label_count || filter->given.request || filter->given.from ||
           filter->given.to;
}

double filter_cut(const struct filter *filter, int64_t earliest, int64_t *start, int64_t *duration)
{
    int64_t from = MAX(filter->given.from, earliest), to = filter->given.to ? filter->given.to : INT64_MAX,
            whole = *duration;
    if (whole == 0)
        return *start >= from && *start < to ? 1 : -1;
    int64_t end = MIN(*start + whole, to);
    *start = MAX(*start, from);
    *duration = end - *start;
    return *duration > 0 ? (double)*duration / (double)whole : -1;
}

int profile_check_filter(const struct profile_filter *given)
{
    struct filter filter;
    int error = filter_init(&filter, given);
    filter_release(&filter);
    return error;
}
