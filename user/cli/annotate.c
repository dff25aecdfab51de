#include "write/annotate.h"
#include "base/log.h"
#include "base/outfile.h"
#include "cli/commands.h"
#include "cli/report.h"

struct annotate_settings {
    const char *output;
    struct text_vec source_maps;
    struct view_options view;
    struct filter_settings filter;
};

static const struct option_spec annotate_options[] = {
    {"output", 'o', "FILE", "where to write it (standard output)", OPTION_TEXT,
     .offset = offsetof(struct annotate_settings, output)},
    {"source-map", 0, "FROM=TO", "look under TO for source that was under FROM; may repeat", OPTION_LIST,
     .offset = offsetof(struct annotate_settings, source_maps)},
    {0},
};

static int annotate(const struct annotate_settings *settings, const struct profile *profile, const char *subject)
{
    struct source_map map = {settings->source_maps.items, settings->source_maps.count};
    struct write_options options = {.view = settings->view};
    struct outfile file;
    TRY(format_require_metric(profile, settings->view.metric));
    TRY(outfile_open(&file, settings->output, 0666, OUTFILE_SAME_OWNER, OUTFILE_SAME_GROUP));
    write_options_fit(&options, file.stream);
    int error = write_annotation(profile, subject, &map, &options, file.stream);
    if (error == -ENOMEM)
        log_error("out of memory");
    return outfile_finish(&file, error);
}

static int run_annotate(void *argument, const struct invocation *call)
{
    const struct annotate_settings *settings = argument;
    vec_each(pair, &settings->source_maps) {
        if (!strchr(*pair, '=')) {
            log_error("--source-map takes FROM=TO, not '%s'", *pair);
            return EXIT_USAGE;
        }
    }
    if (report_check_output(settings->output, &call->operands) < 0)
        return EXIT_USAGE;

    struct profile *profile = NULL;
    int status = report_load(call->operands.items, 1, &settings->filter, &profile);
    if (status == 0)
        status = annotate(settings, profile, call->operands.count > 1 ? call->operands.items[1] : NULL);
    profile_free(profile);
    return status;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "show source lines with their weights",
    .usage = "FILE [METHOD or PATH] [OPTIONS]",
    .description = "With no METHOD or PATH it shows the hottest methods. A part of either will do. For a C method it "
                   "shows the lines that call it. Source is read now, with your own rights.\n"
                   "  pf2-bpf annotate app.pf2 'Issue#visible?'\n"
                   "  pf2-bpf annotate app.pf2 app/models/issue.rb --source-map /usr/src/app=.",
    .groups = {{"Output", annotate_options, 0},
               {"View", metric_options, offsetof(struct annotate_settings, view)},
               {"Filters", filter_options, offsetof(struct annotate_settings, filter)}},
    .min_operands = 1,
    .max_operands = 2,
    .settings_size = sizeof(struct annotate_settings),
    .run = run_annotate,
};
