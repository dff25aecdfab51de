/* Whether this kernel, with our privileges, can be profiled on, and why not. */
#pragma once

#include "base/common.h"

bool features_has_capability(int capability);

/* Checks what can be known without loading anything. Logs the cause and the cure. */
int features_check(void);

/* Its parts. */
int features_check_privileges(void);
int features_check_btf(void);
int features_check_proc(void);

/* Fails, and logs the cure, if the kernel would throttle a timer of this many samples a second. */
int features_check_rate(double rate);

/* The number in a file under /proc/sys/kernel. */
#define SYSCTL_ABSENT (-1000)
long features_sysctl(const char *name);

/* If the kernel is older than we support, logs that and returns true. */
bool features_explain_old_kernel(void);

/* Logs the likely cause and the cure of a failure to load or attach BPF programs, and returns `error`. */
int features_explain_load(int error);

/* The same for perf_event_open. */
int features_explain_perf(int error);
