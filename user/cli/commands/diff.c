#include "report/text/diff.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/commands/report.h"
#include "cli/run/outputs.h"
#include "report/export/json_heap.h"
#include "report/html/html.h"
#include "report/picture/svg.h"
#include "report/text/heap.h"

#define NOT_GIVEN (-1)

struct diff_settings {
    int format;
    struct text_vec outputs;
    bool absolute;
    struct view_options view;
    struct filter_settings filter;
};

struct comparison {
    const struct diff_settings *settings;
    struct profile *profiles[2];
};

static const char *const diff_formats[] = {"text", "html", "svg", "json", NULL};

static const struct option_spec diff_options[] = {
    {"format", 'f', "FORMAT", "what to write (text, or as the output's ending says)", OPTION_CHOICE,
     offsetof(struct diff_settings, format), .choices = diff_formats},
    {"output", 'o', "FILE", "where to write it (standard output); may repeat", OPTION_LIST,
     .offset = offsetof(struct diff_settings, outputs)},
    {"absolute", 0, NULL, "do not scale for duration: for two runs of the same job", OPTION_FLAG,
     .offset = offsetof(struct diff_settings, absolute)},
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

static int compare(struct diff *diff, const struct comparison *comparison, bool is_text)
{
    struct profile *const *profiles = comparison->profiles;
    struct view_options view = comparison->settings->view;

    /* A table of native leaves would not say which methods changed. A flame graph shows both. */
    if ((int)view.frames == NOT_GIVEN)
        view.frames = is_text ? FRAMES_RUBY : FRAMES_WOVEN;
    view.inverted &= !is_text;

    int error =
        diff_build_scaled(diff, profiles[0], profiles[1], &view, comparison->settings->absolute ? 1 : DIFF_BY_DURATION);
    if (error < 0)
        log_error("cannot compare the recordings: %s", strerror(-error));
    return error;
}

static int write_diff(const struct diff *diff, const struct output *output)
{
    FILE *out = output->file.stream;
    int error = output->format->write == write_html  ? write_diff_html(diff, out)
                : output->format->write == write_svg ? write_diff_svg(diff, out)
                                                     : write_diff_text(diff, &output->options, out);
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
    int error = compare(&diff, context, output->format->write == write_text) ?: write_diff(&diff, output);
    diff_release(&diff);
    return error;
}

static int run_diff(void *argument, const struct invocation *call)
{
    const struct diff_settings *settings = argument;
    struct comparison comparison = {.settings = settings};
    struct outputs outputs = {.choose_format = choose_format, .write = write_output, .context = &comparison};

    int status = outputs_open(&outputs, &settings->outputs, &call->operands);
    for (int side = DIFF_BEFORE; side <= DIFF_AFTER && status == 0; side++) {
        status = report_load(&call->operands.items[side], 1, &settings->filter, &comparison.profiles[side]);
        if (status == 0 && !(profile_is_of_heaps(comparison.profiles[side]) &&
                             (side == DIFF_BEFORE || profile_is_of_heaps(comparison.profiles[DIFF_BEFORE]))))
            status = format_require_metric(comparison.profiles[side], settings->view.metric);
    }
    status = outputs_finish(&outputs, status);
    profile_free(comparison.profiles[DIFF_BEFORE]);
    profile_free(comparison.profiles[DIFF_AFTER]);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "show what grew and what shrank between two recordings",
    .usage = "BEFORE AFTER [OPTIONS]",
    .description =
        "BEFORE is scaled to the duration of AFTER. Frames match by name, across processes, deploy directories "
        "and gem versions. As text it shows Ruby frames unless --frames says otherwise; as HTML or SVG it is "
        "a flame graph, red where it grew and blue where it shrank.",
    .groups = {{"Output", diff_options, 0},
               {"View", view_options, offsetof(struct diff_settings, view)},
               {"Filters", filter_options, offsetof(struct diff_settings, filter)}},
    .min_operands = 2,
    .max_operands = 2,
    .settings_size = sizeof(struct diff_settings),
    .defaults = &(const struct diff_settings){.format = NOT_GIVEN, .view.frames = (enum frame_set)NOT_GIVEN},
    .run = run_diff,
};
