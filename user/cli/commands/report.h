/* The options that report, annotate and diff share. */
#pragma once

#include "cli/parse/options.h"
#include "report/format/format.h"
#include "report/history/selection.h"

struct filter_settings {
    struct pid_vec pids;
    struct text_vec labels;
    struct time_range range;
    struct profile_filter filter; /* but for those three */
};

extern const struct option_spec filter_options[]; /* of a struct filter_settings */
extern const struct option_spec metric_options[]; /* --metric, of a struct view_options */
extern const struct option_spec view_options[];   /* all of a struct view_options */

/* For an OPTION_CUSTOM of a struct moment. */
const char *parse_moment(const char *text, void *field);

/* Loads recordings through the filters, and warns if those leave nothing. Returns 0, EXIT_USAGE or a negative errno. */
int report_load(const char *const *paths, size_t count, const struct filter_settings *settings, struct profile **out);
