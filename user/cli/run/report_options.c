#include "cli/commands/report.h"

#include "base/log.h"
#include "base/text/parse.h"

static const char *parse_by(const char *text, void *field)
{
    struct view_options *view = field;
    for (size_t by = BY_PROCESS; by < BY_LABEL; by++) {
        if (parse_is_word(text, group_names[by])) {
            view->by = by;
            return NULL;
        }
    }
    if (parse_is_word(text, "class"))
        text = "label:class";
    if (strncasecmp(text, "label:", strlen("label:")) != 0 || !text[strlen("label:")])
        return "process, thread, cgroup, wait, gem, file, class or label:KEY";
    view->by = BY_LABEL;
    view->label_key = text + strlen("label:");
    return NULL;
}

#define VIEW(field) .offset = offsetof(struct view_options, field)
#define METRIC_OPTION                                                                                                  \
    {                                                                                                                  \
        "metric", 0, "METRIC", "what to weigh stacks by (cpu)", OPTION_CHOICE, VIEW(metric), .choice_at = metric_at    \
    }

const struct option_spec metric_options[] = {METRIC_OPTION, {0}};

const struct option_spec view_options[] = {
    METRIC_OPTION,
    {"frames", 0, "FRAMES", "which frames to show (woven: all but the interpreter's dispatch)", OPTION_CHOICE,
     VIEW(frames), .choices = frame_sets},
    {"lines", 0, NULL, "keep call sites apart, as label (path:line)", OPTION_FLAG, VIEW(lines)},
    {"inverted", 0, NULL, "put callees first", OPTION_FLAG, VIEW(inverted)},
    {"by", 0, "WHAT", "group by process, thread, cgroup, wait, gem, file, class or label:KEY", OPTION_CUSTOM,
     .parse = parse_by},
    {0},
};

const char *parse_moment(const char *text, void *field)
{
    int result = calendar_parse(text, field);
    return result == 0 ? NULL
           : result == -ENOTUNIQ
               ? "a time with its zone, since the clocks were changed then"
               : "a time after the start such as 30s, or one by the clock such as 14:03 or 2026-12-31T14:03Z";
}

#define FILTER(field) .offset = offsetof(struct filter_settings, field)

const struct option_spec filter_options[] = {
    {"pid", 'p', "PID[,PID...]", "only these processes", OPTION_PIDS, FILTER(pids)},
    {"thread", 0, "TID|NAME", "only the thread with this tid, or those whose name contains this", OPTION_TEXT,
     FILTER(filter.thread)},
    {"label", 0, "KEY=VALUE", "only what ran under this label; may repeat", OPTION_LIST, FILTER(labels)},
    {"request", 0, "ID", "only what ran in this request; `requests --slowest` lists ids", OPTION_COUNT,
     FILTER(filter.request)},
    {"from", 0, "TIME", "only from this time by the clock, or this long after the start", OPTION_CUSTOM,
     FILTER(range.from), .parse = parse_moment},
    {"to", 0, "TIME", "only until then", OPTION_CUSTOM, FILTER(range.to), .parse = parse_moment},
    {"last", 0, "TIME", "only so long before the end, or before --to", OPTION_TIME, FILTER(range.last)},
    {"focus", 0, "REGEX", "only stacks with a frame whose name or path matches", OPTION_TEXT, FILTER(filter.focus)},
    {"ignore", 0, "REGEX", "no stack with a frame whose name or path matches", OPTION_TEXT, FILTER(filter.ignore)},
    {0},
};

static bool is_usable(const struct profile_filter *filter, const struct time_range *range)
{
    for (size_t i = 0; i < filter->label_count; i++) {
        if (!strchr(filter->labels[i], '=')) {
            log_error("--label takes KEY=VALUE, not '%s'", filter->labels[i]);
            return false;
        }
    }
    if (range->last && range->from.kind) {
        log_error("--last and --from each say where to begin\n  Leave one out.");
        return false;
    }
    return profile_check_filter(filter) == 0;
}

int report_load(const char *const *paths, size_t count, const struct filter_settings *settings, struct profile **out)
{
    struct profile_filter filter = settings->filter;
    filter.pids = settings->pids.items;
    filter.pid_count = settings->pids.count;
    filter.labels = settings->labels.items;
    filter.label_count = settings->labels.count;
    if (!is_usable(&filter, &settings->range))
        return EXIT_USAGE;

    int result = selection_load(&(struct selection){paths, count, settings->range, .filter = filter}, out);
    if (result < 0)
        return result == -EDOM ? EXIT_USAGE : result;
    if ((*out)->is_filtered && !(*out)->samples.count && !(*out)->spans.count && !(*out)->snapshots.count)
        log_warn("nothing in the recording passes the filters");
    return 0;
}
