/* Figures for people, to three digits or more:  printf("%s", units_time(elapsed).text);  */
#pragma once

#include "base/common.h"

struct figure_text {
    char text[32];
};

/* Nanoseconds as "850 us", "12.3 ms" or "1.50 s". */
struct figure_text units_time(int64_t time);

/* "812 B", "97.9 MB": in powers of 1,000. */
struct figure_text units_bytes(int64_t bytes);

/* "812", or "8.10 M". */
struct figure_text units_count(int64_t count);

/* "12%", but "0.4%" and "<0.1%" below one. */
struct figure_text units_rough_share(int64_t part, int64_t whole);

/* "1,234,567". */
struct figure_text units_exact(int64_t count);

static inline double share_of(int64_t part, int64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

static inline const char *plural(int64_t count, const char *one, const char *many)
{
    return count == 1 ? one : many;
}
