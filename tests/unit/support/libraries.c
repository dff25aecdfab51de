#include "support/libraries.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

int library_descriptor(const char *name)
{
    struct utsname system;
    char path[512];

    uname(&system);
    snprintf(path, sizeof(path), "/usr/lib/%s-linux-gnu/%s", system.machine, name);
    int fd = open(name[0] == '/' ? name : path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && !getenv("CI"))
        cr_skip_test("this machine lacks Debian 12's %s", name);
    cr_assert_geq(fd, 0, "cannot open %s", name);
    return fd;
}

struct elf_file *library_open(const char *name)
{
    struct elf_file *file;
    if (elf_file_open(library_descriptor(name), &file) < 0)
        abort();
    return file;
}

struct strbuf library_bytes(const char *name)
{
    struct strbuf bytes = {0};
    char block[1 << 16];
    int fd = library_descriptor(name);

    for (ssize_t size; (size = read(fd, block, sizeof(block))) > 0;)
        strbuf_add_bytes(&bytes, block, size);
    close(fd);
    return bytes;
}
