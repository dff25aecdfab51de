#include "report/text/diff.h"
#include "base/log.h"
#include "base/text/parse.h"
#include "cli/commands/commands.h"
#include "cli/commands/report.h"
#include "cli/run/outputs.h"
#include "report/export/json_diff.h"
#include "report/export/json_heap.h"
#include "report/html/html.h"
#include "report/picture/svg.h"
#include "report/ranking/changes.h"
#include "report/text/heap.h"

#define NOT_GIVEN (-1)
#define EXIT_GREW 3
#define MOST_FAILURES 5

struct diff_settings {
    int format;
    struct text_vec outputs;
    bool absolute;
    int per;
    double fail_above;
    struct time_range ranges[2];
    struct view_options view;
    struct filter_settings filter;
};

struct comparison {
    const struct diff_settings *settings;
    struct profile *profiles[2];
    struct strbuf names[2];
};

static const char *const diff_formats[] = {"text", "html", "svg", "json", NULL};

static const char *parse_range(const char *text, void *field)
{
    struct time_range *range = field;
    const char *dots = strstr(text, "..");
    if (!dots || strcmp(text, "..") == 0)
        return "FROM..TO, such as 14:00..14:10";
    return (dots > text ? parse_moment(strndupa(text, dots - text), &range->from) : NULL)
               ?: dots[2] ? parse_moment(dots + 2, &range->to)
                          : NULL;
}

static const char *parse_percent(const char *text, void *field)
{
    char *end;
    double percent = *(double *)field = strtod(text, &end);
    bool is_number = end != text && percent >= 0 && percent < 1e9;
    end += strspn(end, " ");
    return is_number && !end[*end == '%'] ? NULL : "a percentage, such as 10 or 10%";
}

#define FIELD(name) .offset = offsetof(struct diff_settings, name)

static const struct option_spec comparison_options[] = {
    {"before", 0, "FROM..TO", "the first side's range; by default, as long as the second's and just before it",
     OPTION_CUSTOM, FIELD(ranges[DIFF_BEFORE]), .parse = parse_range},
    {"after", 0, "FROM..TO", "the second side's range. Either end may be left out", OPTION_CUSTOM,
     FIELD(ranges[DIFF_AFTER]), .parse = parse_range},
    {"absolute", 0, NULL, "do not scale for duration: for two runs of the same job", OPTION_FLAG, FIELD(absolute)},
    {"per", 0, "WHAT", "divide each side by its count of requests and jobs", OPTION_CHOICE, FIELD(per),
     .choices = (const char *const[]){"request", "job", NULL}},
    {"fail-above", 0, "PERCENT",
     "end with status 3 if the total, or a method with a twentieth of it, grew by more than this and than chance",
     OPTION_CUSTOM, FIELD(fail_above), .parse = parse_percent},
    {0},
};

static const struct option_spec diff_options[] = {
    {"format", 'f', "FORMAT", "what to write (text, or as the output's ending says)", OPTION_CHOICE,
     offsetof(struct diff_settings, format), .choices = diff_formats},
    {"output", 'o', "FILE", "where to write it (standard output); may repeat", OPTION_LIST,
     .offset = offsetof(struct diff_settings, outputs)},
    {0},
};

static const struct format *choose_format(const void *context, const char *path)
{
    const struct diff_settings *settings = ((const struct comparison *)context)->settings;
    if (settings->format != NOT_GIVEN)
        return format_by_name(diff_formats[settings->format]);

    const struct format *format = output_format_of(path);
    for (int i = 0; format && diff_formats[i]; i++) {
        if (strcmp(format->name, diff_formats[i]) == 0)
            return format;
    }
    log_error("cannot tell the format of %s from its ending\n  Give --format, or use one of: .txt .html .svg .json",
              path);
    return NULL;
}

/* A table of native leaves would not say which methods changed. A picture shows both, and the page has all to choose.
 */
static struct view_options view_for(const struct diff_settings *settings, write_function *write)
{
    struct view_options view = settings->view;
    if ((int)view.frames == NOT_GIVEN)
        view.frames = write == write_svg ? FRAMES_WOVEN : FRAMES_RUBY;
    return view;
}

static int compare(struct diff *diff, const struct comparison *comparison, write_function *write)
{
    const struct diff_settings *settings = comparison->settings;
    struct view_options view = view_for(settings, write);
    view.frames = write == write_html ? FRAMES_ALL : view.frames;
    view.inverted &= write == write_svg;

    int error = diff_build_scaled(diff, comparison->profiles[DIFF_BEFORE], comparison->profiles[DIFF_AFTER], &view,
                                  settings->per != NOT_GIVEN ? DIFF_BY_REQUEST
                                  : settings->absolute       ? 1
                                                             : DIFF_BY_DURATION);
    for (int side = DIFF_BEFORE; side <= DIFF_AFTER; side++)
        diff->sources[side].name = strbuf_text(&comparison->names[side]);
    if (error == -EDOM)
        log_error(
            "--per request needs a count of requests or jobs on both sides\n  `pf2-bpf requests` says what each has.");
    else if (error < 0)
        log_error("cannot compare the recordings: %s", strerror(-error));
    return error;
}

static int write_diff(const struct diff *diff, const struct output *output)
{
    write_function *write = output->format->write;
    FILE *out = output->file.stream;
    int error = write == write_svg ? write_diff_svg(diff, out)
                                   : (write == write_html   ? write_diff_html
                                      : write == write_json ? write_diff_json
                                                            : write_diff_text)(diff, &output->options, out);
    if (error < 0)
        log_error("cannot write the comparison: %s", strerror(-error));
    return error;
}

static int write_heaps(struct profile *const profiles[2], const struct output *output)
{
    write_function *write = output->format->write;
    if (write == write_svg || !profiles[DIFF_BEFORE]->snapshots.count) {
        log_error(write == write_svg
                      ? "snapshots of heaps have no flame graph\n  Write text, JSON or HTML."
                      : "only the second file is a snapshot of a heap\n  Give two from `heap`, or two from `record`.");
        return -EINVAL;
    }
    return (write == write_html ? write_heap_html
            : write == write_json
                ? write_heap_json
                : write_heap_text)(profiles[DIFF_BEFORE], profiles[DIFF_AFTER], &output->options, output->file.stream);
}

static int write_output(const void *context, struct output *output)
{
    const struct comparison *comparison = context;
    if (profile_is_of_heaps(comparison->profiles[DIFF_AFTER]))
        return write_heaps(comparison->profiles, output);
    struct diff diff = {0};
    output->options.view = view_for(comparison->settings, output->format->write);
    int error = compare(&diff, context, output->format->write) ?: write_diff(&diff, output);
    diff_release(&diff);
    return error;
}

static int judge(const struct comparison *comparison)
{
    struct diff diff = {0};
    struct change_vec changes = {0};
    int error = compare(&diff, comparison, write_text) ?: vec_push(&changes, change_of(&diff, NULL, true)) ?: changes_list(&changes, &diff);
    size_t count = 0;

    vec_each(change, &changes) {
        if (error == 0 && change_exceeds(change, &diff, comparison->settings->fail_above) && count++ < MOST_FAILURES)
            log_error("%s grew by more than %g%%: from %s to %s", change->frame ? change->frame->label : "the total",
                      comparison->settings->fail_above,
                      metrics[diff.metric].unit->text(change->weights[DIFF_BEFORE]).text,
                      metrics[diff.metric].unit->text(change->weights[DIFF_AFTER]).text);
    }
    vec_release(&changes);
    diff_release(&diff);
    return error ?: count ? EXIT_GREW : 0;
}

static bool is_given(const struct time_range *range)
{
    return range->from.kind || range->to.kind || range->last;
}

static const char *divide(const struct diff_settings *settings, const struct text_vec *operands,
                          struct text_vec sides[2])
{
    bool has_ranges = is_given(&settings->ranges[DIFF_BEFORE]) || is_given(&settings->ranges[DIFF_AFTER]);
    size_t word = 0;
    while (word < operands->count && !parse_is_word(operands->items[word], "vs"))
        word++;

    sides[DIFF_BEFORE] = sides[DIFF_AFTER] = *operands;
    if (word < operands->count || !has_ranges) {
        size_t second = word < operands->count ? word + 1 : 1;
        sides[DIFF_BEFORE].count = word < operands->count ? word : 1;
        sides[DIFF_AFTER] = (struct text_vec){operands->items + second, .count = operands->count - second};
    }
    if (!sides[DIFF_BEFORE].count || !sides[DIFF_AFTER].count || (word == operands->count && !has_ranges && word != 2))
        return "diff needs two sides\n  Give BEFORE AFTER, or BEFORE... vs AFTER..., or a directory with --after "
               "FROM..TO.";
    if (word == operands->count && has_ranges && !is_given(&settings->ranges[DIFF_AFTER]))
        return "--before needs --after\n  Give --after FROM..TO too.";
    if (has_ranges && is_given(&settings->filter.range))
        return "--before and --after take the place of --from, --to and --last\n  Leave those out.";
    return settings->absolute && settings->per != NOT_GIVEN
               ? "--absolute and --per each say how to scale\n  Leave one out."
               : NULL;
}

static int load_side(struct comparison *comparison, const struct text_vec sides[2], enum diff_side side)
{
    const struct diff_settings *settings = comparison->settings;
    struct filter_settings filter = settings->filter;

    if (is_given(&settings->ranges[side]))
        filter.range = settings->ranges[side];
    else if (sides[DIFF_BEFORE].items == sides[DIFF_AFTER].items)
        filter.range = range_before(comparison->profiles[DIFF_AFTER]);
    strbuf_add_utf8(&comparison->names[side], sides[side].items[0], strlen(sides[side].items[0]));
    if (sides[side].count > 1)
        strbuf_printf(&comparison->names[side], " and %zu more", sides[side].count - 1);
    return report_load(sides[side].items, sides[side].count, &filter, &comparison->profiles[side]);
}

static int check_sides(const struct comparison *comparison)
{
    struct profile *const *profiles = comparison->profiles;
    bool are_heaps = profile_is_of_heaps(profiles[DIFF_BEFORE]) && profile_is_of_heaps(profiles[DIFF_AFTER]);

    if (are_heaps && comparison->settings->fail_above >= 0) {
        log_error("--fail-above judges profiles, and these are snapshots of heaps\n  Read `growth` in -f json.");
        return EXIT_USAGE;
    }
    for (int side = DIFF_BEFORE; !are_heaps && side <= DIFF_AFTER; side++)
        TRY(format_require_metric(profiles[side], comparison->settings->view.metric));
    return 0;
}

static int run_diff(void *argument, const struct invocation *call)
{
    const struct diff_settings *settings = argument;
    struct comparison comparison = {.settings = settings};
    struct outputs outputs = {.choose_format = choose_format, .write = write_output, .context = &comparison};
    struct text_vec sides[2];

    const char *problem = divide(settings, &call->operands, sides);
    if (problem) {
        log_error("%s", problem);
        return EXIT_USAGE;
    }
    int status = outputs_open(&outputs, &settings->outputs, &call->operands) ?: load_side(&comparison, sides, DIFF_AFTER) ?: load_side(&comparison, sides, DIFF_BEFORE) ?: check_sides(&comparison);
    status = outputs_finish(&outputs, status) ?: settings->fail_above >= 0 ? judge(&comparison) : 0;
    for (int side = DIFF_BEFORE; side <= DIFF_AFTER; side++) {
        profile_free(comparison.profiles[side]);
        strbuf_release(&comparison.names[side]);
    }
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "show what grew and what shrank between two recordings or ranges",
    .usage =
        "BEFORE AFTER [OPTIONS]\nBEFORE... vs AFTER... [OPTIONS]\nDIR [--before FROM..TO] --after FROM..TO [OPTIONS]",
    .description =
        "BEFORE is scaled to the duration of AFTER. Frames match by name, across processes, deploy directories "
        "and gem versions. As text it shows Ruby frames unless --frames says otherwise; as HTML or SVG it is "
        "a flame graph, red where it grew and blue where it shrank.",
    .groups = {{"Comparison", comparison_options, 0},
               {"Output", diff_options, 0},
               {"View", view_options, offsetof(struct diff_settings, view)},
               {"Filters", filter_options, offsetof(struct diff_settings, filter)}},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .settings_size = sizeof(struct diff_settings),
    .defaults =
        &(const struct diff_settings){
            .format = NOT_GIVEN, .per = NOT_GIVEN, .fail_above = NOT_GIVEN, .view.frames = (enum frame_set)NOT_GIVEN},
    .run = run_diff,
};
