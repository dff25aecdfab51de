/* Private to advice: what a finding is made from, and the parts of its sentences. */
#pragma once

#include "base/clock.h"
#include "base/text/strbuf.h"
#include "report/analysis/sites.h"
#include "report/analysis/summary.h"
#include "report/requests/endpoints.h"

/* Below this, nothing is worth a word. */
#define MIN_EVIDENCE (100 * NS_PER_MS)

/* One process, or several added up. */
struct subject {
    const struct profile *profile;
    const struct process_event *event;
    const struct process_summary *process;
    const bool *threads;        /* a flag for each of the profile's */
    struct endpoints endpoints; /* of its requests */
};

/* If it applies, it appends its evidence to `text` and returns its remedy; else NULL. A failure marks `text`. */
typedef const char *finding_function(const struct subject *subject, struct strbuf *text);

/* Appends `lead` and the two weightiest owners of some weights, of their table, or of a metric, if there are any. */
void finding_name_sites(struct strbuf *text, const struct subject *subject, const struct stack_weights *weights,
                        const char *lead);
void finding_name_first_sites(struct strbuf *text, const struct subject *subject, const struct site_table *sites,
                              const char *lead);
void finding_name_owners(struct strbuf *text, const struct subject *subject, enum metric metric, const char *lead);

/* 100 * major + minor. */
long finding_ruby_version(const struct subject *subject);
