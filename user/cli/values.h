/* The values that options take. Each parser returns 0, or -EINVAL unless the whole text is one such value. */
#pragma once

#include "proc/process.h"

/* 500ms, 30s, 1.5m, 1h, 7d, in nanoseconds. A bare number is seconds. */
int parse_time(const char *text, int64_t *time);

/* 4096B, 512K, 100M, 2G, 1T, also spelt MB or MiB, in bytes. The units are powers of 1024, and one must be given. */
int parse_size(const char *text, int64_t *size);

/* Digits, with or without a fraction. */
int parse_number(const char *text, double *number);

/* Digits alone, up to INT_MAX. */
int parse_count(const char *text, int *count);

/* Appends those of the pids that are new. Commas or white space part them, so that pgrep's output will do. */
int parse_pids(const char *text, struct pid_vec *pids);
