/* What the figures of a process say about it, in sentences, and only where they warrant one. */
#pragma once

#include "base/text/strbuf.h"
#include "report/analysis/summary.h"
#include "report/findings/caveats.h"

struct advice {
    uint32_t process;
    const char *topic; /* a word of the table in advice.c */
    char *finding;     /* with its evidence. It may hold a target's text, so escape it */
    const char *remedy;
};

struct advice_list {
    VEC_OF(struct advice); /* by process */
};

int advice_build(struct advice_list *list, const struct profile *profile, const struct summary *summary);

/* The same for one process, or several added up. `threads` has a flag for each of the profile's: those that are its. */
int advice_add(struct advice_list *list, const struct profile *profile, const struct process_event *process,
               const struct process_summary *sums, const bool *threads);

/* Appends it, with `text` as its finding, unless it has no remedy. Releases the text. */
int advice_take(struct advice_list *list, struct advice advice, struct strbuf *text);

void advice_release(struct advice_list *list);

/* How bad it is, beside advice of the same topic about other processes. */
int64_t advice_weight(const struct advice *advice, const struct summary *summary);
