#include "base/system/sandbox.h"

#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/common.h"

/* Debian and systemd both keep it unused. Services run as `nobody`, and those could stop the child. */
#define NO_ONE 65533

#ifdef __aarch64__
#define HOST_ARCH AUDIT_ARCH_AARCH64
#else
#define HOST_ARCH AUDIT_ARCH_X86_64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

int sandbox_unmap_shared(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return -errno;

    char *line = NULL;
    int result = 0;
    for (size_t room = 0; result == 0 && getline(&line, &room, maps) > 0;) {
        char *rest; /* "START-END rw-s" */
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        if (rest[4] == 's' && munmap((void *)start, end - start) != 0) // NOLINT(performance-no-int-to-ptr)
            result = -errno;
    }
    result = result ?: ferror(maps) ? -EIO : 0;
    free(line);
    fclose(maps);
    return result;
}

static int filter_calls(bool may_read)
{
    struct sock_filter rules[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, HOST_ARCH, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
        ALLOW(brk),
        ALLOW(mmap),
        ALLOW(mremap),
        ALLOW(mprotect),
        ALLOW(munmap),
        ALLOW(clock_gettime),
        ALLOW(futex),   /* pthread_once */
        ALLOW(sysinfo), /* qsort */
        ALLOW(write),
        ALLOW(exit_group),
        BPF_JUMP(BPF_JMP | BPF_JA, may_read ? 0 : 4, 0, 0),
        ALLOW(pread64),
        ALLOW(setitimer),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_SIZE(rules), rules});
}

/* Changing ids takes CAP_SETUID and CAP_SETGID, and a user namespace that has them. The filter holds regardless. */
static bool is_done_or_barred(int result)
{
    return result == 0 || errno == EPERM || errno == EINVAL;
}

int sandbox_enter(bool may_read)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    bool has_entered = is_done_or_barred(setgroups(0, NULL)) && is_done_or_barred(setresgid(NO_ONE, NO_ONE, NO_ONE)) &&
                       is_done_or_barred(setresuid(NO_ONE, NO_ONE, NO_ONE)) &&
                       syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
                       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && filter_calls(may_read) == 0;
    return has_entered ? 0 : -errno;
}
