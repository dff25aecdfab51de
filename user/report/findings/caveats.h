/* What a reader must know before trusting a profile's figures. Every report should show it. */
#pragma once

#include "report/analysis/summary.h"

struct caveat_list {
    VEC_OF(char *);
};

/* One sentence for each loss, cut or note that changes what a reader may conclude. The JSON report has them all. */
int caveats_build(struct caveat_list *list, const struct profile *profile, const struct summary *summary);
int caveats_of(struct caveat_list *list, const struct profile *profile); /* with a summary of its own */
__attribute__((format(printf, 2, 3))) int caveats_add(struct caveat_list *list, const char *format, ...);

void caveats_release(struct caveat_list *list);
