/* Which kernel this is, in the terms in which its known bugs are told. */
#pragma once

#include <sys/utsname.h>

#include "base/common.h"

#define LINUX(major, minor, patch) ((major)*1000000L + (minor)*1000L + (patch))

/* The ways to tell how late a kernel is. Some vendors keep one upstream number for years, and backport under it. */
enum kernel_scale {
    KERNEL_UPSTREAM,        /* the release that it is based on, as LINUX() has it */
    KERNEL_RHEL_9_BUILD,    /* the 427 of 5.14.0-427.el9 */
    KERNEL_UBUNTU_6_8_YEAR, /* when it was built */
    KERNEL_SCALES,
};

struct kernel {
    struct utsname names;
    long numbers[KERNEL_SCALES]; /* 0 on a scale that is not this kernel's */
    long max_stack;              /* kernel.perf_event_max_stack */
};

struct kernel kernel_running(void);

/* `signature` is the text of Ubuntu's /proc/version_signature, or "". It leaves `max_stack` 0. */
struct kernel kernel_identify(const struct utsname *names, const char *signature);

/* Whether /proc/kallsyms gives this process any. Where the host withholds them, we name no kernel frames. */
bool kernel_shows_addresses(void);

/* Either may be "". */
struct host_identity {
    char name[256], boot_id[64];
};

struct host_identity host_identity_read(void);
