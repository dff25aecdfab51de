#include "write/diff.h"
#include "base/log.h"
#include "base/outfile.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "write/html.h"
#include "write/svg.h"

#define NOT_GIVEN (-1)

enum diff_format {
    DIFF_TEXT,
    DIFF_HTML,
    DIFF_SVG,
};

struct diff_settings {
    int format;
    const char *output;
    bool absolute;
    struct view_options view;
    struct filter_settings filter;
};

static const char *const diff_formats[] = {"text", "html", "svg", NULL};

static const struct option_spec diff_options[] = {
    {"format", 'f', "FORMAT", "what to write (text, or as the output's ending says)", OPTION_CHOICE,
     offsetof(struct diff_settings, format), .choices = diff_formats},
    {"output", 'o', "FILE", "where to write it (standard output)", OPTION_TEXT,
     .offset = offsetof(struct diff_settings, output)},
    {"absolute", 0, NULL, "do not scale for duration: for two runs of the same job", OPTION_FLAG,
     .offset = offsetof(struct diff_settings, absolute)},
    {0},
};

static int choose_format(struct diff_settings *settings)
{
    if (settings->format != NOT_GIVEN)
        return 0;
    const struct format *format = report_format_of(settings->output);
    for (int i = 0; format && diff_formats[i]; i++) {
        if (strcmp(format->name, diff_formats[i]) == 0) {
            settings->format = i;
            return 0;
        }
    }
    log_error("cannot tell the format of %s from its ending\n  Give --format, or use one of: .txt .html .svg",
              settings->output);
    return EXIT_USAGE;
}

static int compare(struct diff *diff, const struct diff_settings *settings, const char *const *paths)
{
    struct profile *profiles[2] = {NULL, NULL};
    int status = 0;
    for (int side = DIFF_BEFORE; side <= DIFF_AFTER && status == 0; side++) {
        status = report_load(&paths[side], 1, &settings->filter, &profiles[side]);
        if (status == 0)
            status = format_require_metric(profiles[side], settings->view.metric);
    }
    if (status == 0) {
        status = settings->absolute ? diff_build_scaled(diff, profiles[0], profiles[1], &settings->view, 1)
                                    : diff_build(diff, profiles[0], profiles[1], &settings->view);
        if (status < 0)
            log_error("cannot compare the recordings: %s", strerror(-status));
    }
    profile_free(profiles[0]);
    profile_free(profiles[1]);
    return status;
}

static int write_diff(const struct diff *diff, enum diff_format format, FILE *out)
{
    struct write_options options = {0};
    write_options_fit(&options, out);
    int error = format == DIFF_HTML  ? write_diff_html(diff, out)
                : format == DIFF_SVG ? write_diff_svg(diff, out)
                                     : write_diff_text(diff, &options, out);
    if (error < 0)
        log_error("cannot write the comparison: %s", strerror(-error));
    return error;
}

static int run_diff(void *argument, const struct invocation *call)
{
    struct diff_settings *settings = argument;
    if (choose_format(settings) != 0 || report_check_output(settings->output, &call->operands) < 0)
        return EXIT_USAGE;
    /* A table of native leaves would not say which methods changed. A flame graph shows both. */
    if ((int)settings->view.frames == NOT_GIVEN)
        settings->view.frames = settings->format == DIFF_TEXT ? FRAMES_RUBY : FRAMES_WOVEN;
    settings->view.inverted &= settings->format != DIFF_TEXT;

    struct outfile file;
    struct diff diff = {0};
    TRY(outfile_open(&file, settings->output, 0666, OUTFILE_SAME_OWNER, OUTFILE_SAME_GROUP));
    int status = compare(&diff, settings, call->operands.items);
    if (status == 0)
        status = write_diff(&diff, settings->format, file.stream);
    diff_release(&diff);
    int error = outfile_finish(&file, status ? -ECANCELED : 0);
    return status ? status : error;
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
