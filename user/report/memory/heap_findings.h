/* What a snapshot says of its process, and what to know of its figures, in sentences. */
#pragma once

#include "report/findings/advice.h"
#include "report/findings/caveats.h"
#include "report/memory/heap_words.h"

/* Each appends, and returns 0 or -ENOMEM. */
int heap_advise(struct advice_list *list, const struct heap_view *view);
int heap_caveats(struct caveat_list *list, const struct heap_view *view);
