#pragma once

#include "report/model/profile.h"
#include "report/text/page.h"

/* The table of a long profile's worst minutes. */
void text_print_minutes(struct page *page, const struct profile *profile);
