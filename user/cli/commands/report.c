#include "cli/commands/report.h"

#include "base/log.h"
#include "base/text/parse.h"
#include "cli/commands/commands.h"
#include "cli/run/outputs.h"
#include "report/history/save.h"

struct report_settings {
    int format; /* in the table, or -1 */
    struct text_vec outputs;
    struct view_options view;
    struct filter_settings filter;
};

struct report {
    const struct report_settings *settings;
    struct profile *profile;
};

static const struct option_spec report_options[] = {
    {"format", 'f', "FORMAT", "what to write (text, or as the output's ending says)", OPTION_CHOICE,
     offsetof(struct report_settings, format), .choice_at = format_name_at},
    {"output", 'o', "FILE", "where to write it (standard output); may repeat", OPTION_LIST,
     .offset = offsetof(struct report_settings, outputs)},
    {0},
};

static const struct format *choose_format(const void *context, const char *path)
{
    const struct report_settings *settings = ((const struct report *)context)->settings;
    const struct format *format = settings->format >= 0            ? &formats[settings->format]
                                  : parse_has_ending(path, ".pf2") ? &recording_format
                                                                   : output_format_of(path);
    if (format)
        return format;

    struct strbuf endings = output_endings();
    log_error("cannot tell the format of %s from its ending\n  Give --format, or use one of: .pf2%s", path,
              strbuf_text(&endings));
    strbuf_release(&endings);
    return NULL;
}

static int write_output(const void *context, struct output *output)
{
    const struct report *report = context;
    output->options.view = report->settings->view;
    return format_write(output->format, report->profile, &output->options, output->file.stream);
}

static int run_report(void *argument, const struct invocation *call)
{
    const struct report_settings *settings = argument;
    struct report report = {.settings = settings};
    struct outputs outputs = {.choose_format = choose_format, .write = write_output, .context = &report};

    int status = outputs_open(&outputs, &settings->outputs, &call->operands);
    if (status == 0)
        status = report_load(call->operands.items, call->operands.count, &settings->filter, &report.profile);
    status = outputs_finish(&outputs, status);
    profile_free(report.profile);
    return status;
}

const struct command report_command = {
    .name = "report",
    .summary = "turn recordings into a view or an export",
    .usage = "FILE|DIR... [OPTIONS]",
    .description = "Several recordings merge into one profile. No privileges are needed.\n"
                   "  pf2-bpf report app.pf2\n"
                   "  pf2-bpf report app.pf2 -o app.html\n"
                   "  pf2-bpf report /var/lib/pf2-bpf --from 14:03 --to 14:10 -o spike.pf2\n"
                   "  pf2-bpf report app.pf2 --metric gvl-blame --frames ruby -f folded",
    .groups = {{"Output", report_options, 0},
               {"View", view_options, offsetof(struct report_settings, view)},
               {"Filters", filter_options, offsetof(struct report_settings, filter)}},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .settings_size = sizeof(struct report_settings),
    .defaults = &(const struct report_settings){.format = -1},
    .run = run_report,
};
