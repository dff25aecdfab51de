/* What a recording holds only if it was made from others. columns.h explains the lists. */
#pragma once

#include "store/event/event.h"

/* The grain of sums that cannot be cut at all. */
#define GRAIN_WHOLE (INT64_C(1) << 56)

/* A time that none of those covered. */
#define GAP_COLUMNS(X) X(int64_t, start, TIME) X(int64_t, end, TIME, .name = "stop")
DECLARE_STRUCT(gap_event, GAP_COLUMNS);

/* The totals of all processes over a short time. Sums have these in place of a timeline. */
#define TREND_COLUMNS(X)                                                                                               \
    X(int64_t, start, TIME)                                                                                            \
    X(int64_t, duration)                                                                                               \
    X(int64_t, cpu)                                                                                                    \
    X(int64_t, gvl_wait)                                                                                               \
    X(int64_t, gc)                                                                                                     \
    X(int64_t, requests, .about = "that ended in it, jobs aside")                                                      \
    X(int64_t, request_time)                                                                                           \
    X(int64_t, longest_request)
DECLARE_STRUCT(trend_event, TREND_COLUMNS);
