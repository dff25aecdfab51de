/* Private to the text summary. text.c chooses what gets a section; text_figures.c and text_tables.c print one. */
#pragma once

#include "report/findings/advice.h"
#include "report/text/page.h"

/* One process, or several taken together. */
struct section {
    struct page *page;
    const struct profile *profile;
    const struct summary *summary;
    const struct view_options *view;

    const bool *threads;          /* a flag for each of the profile's */
    struct process_event process; /* of several, what they have in common */
    struct process_summary sums;
    size_t count; /* of its processes */
};

/* Where the time went, in a few lines. */
void text_print_figures(const struct section *section);

/* The code in which it went. */
void text_print_tables(const struct section *section);
