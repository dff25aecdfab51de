#include "inspect/host/kernel.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/host/sysctl.h"

static long number_at(const char *text)
{
    long parts[3] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(parts) && isdigit((unsigned char)*text); i++) {
        char *rest;
        parts[i] = MIN(strtol(text, &rest, 10), 999);
        text = *rest == '.' ? rest + 1 : "";
    }
    return LINUX(parts[0], parts[1], parts[2]);
}

/* The highest number of the same series that begins a word, or follows a package's epoch. */
static long latest_of_series(long number, const char *text)
{
    for (; *text; text += strspn(text, " :")) {
        if (number_at(text) / 1000 == number / 1000)
            number = MAX(number, number_at(text));
        text += strcspn(text, " :");
    }
    return number;
}

/* Debian's and Ubuntu's releases end in .0. The true number is in Debian's version, and in Ubuntu's signature. */
struct kernel kernel_identify(const struct utsname *names, const char *signature)
{
    long number = latest_of_series(latest_of_series(number_at(names->release), names->version), signature);
    struct kernel kernel = {.names = *names, .numbers[KERNEL_UPSTREAM] = number};
    const char *build = strchr(names->release, '-');

    if (number == LINUX(5, 14, 0) && build && strstr(build, ".el9"))
        kernel.numbers[KERNEL_RHEL_9_BUILD] = strtol(build + 1, NULL, 10);
    /* The year ends the version, which is cut at 64 bytes. One that is cut counts as long ago. */
    if (number / 1000 == LINUX(6, 8, 0) / 1000 && strstr(names->version, "-Ubuntu "))
        kernel.numbers[KERNEL_UBUNTU_6_8_YEAR] = MAX(strtol(strrchr(names->version, ' '), NULL, 10), 1);
    return kernel;
}

struct kernel kernel_running(void)
{
    struct utsname names = {0};
    char signature[256];
    sysctl_read_line("/proc/version_signature", signature, sizeof(signature));
    uname(&names);

    struct kernel kernel = kernel_identify(&names, signature);
    kernel.max_stack = sysctl_read("perf_event_max_stack");
    return kernel;
}

struct host_identity host_identity_read(void)
{
    struct host_identity host = {0};
    gethostname(host.name, sizeof(host.name) - 1);
    sysctl_read_line("/proc/sys/kernel/random/boot_id", host.boot_id, sizeof(host.boot_id));
    return host;
}

bool kernel_shows_addresses(void)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    char line[1024], *rest = NULL;
    uint64_t address = 0;

    /* Per-CPU symbols come first, and may truly be at 0. */
    while (file && !(rest && strncasecmp(rest, " t ", 3) == 0) && fgets(line, sizeof(line), file))
        address = strtoull(line, &rest, 16);
    if (file)
        fclose(file);
    return address != 0;
}
