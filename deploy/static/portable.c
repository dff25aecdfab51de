/* Linked into the static build alone, in place of what a program would take from its host. `make static` wraps the
 * calls. */
#include <curl/curl.h>
#include <curses.h>
#include <locale.h>
#include <nss.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define UTF8 "C.UTF-8"
#define OWN_TERMINAL "pf2-xterm"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses these names
CURL *__real_curl_easy_init(void);
char *__real_setlocale(int category, const char *name);
SCREEN *__real_newterm(const char *type, FILE *out, FILE *in);
int __real__nc_read_entry2(const char *name, char *path, void *entry);
int _nc_read_termtype(void *entry, char *bytes, int size);

/* The LC_CTYPE of C.UTF-8, and the terminfo entry of xterm. */
extern const char utf8_start[], utf8_end[], xterm_start[], xterm_end[];

#define EMBED(name, path) __asm__(".section .rodata\n" #name "_start: .incbin \"" path "\"\n" #name "_end:\n.previous")

EMBED(utf8, "/usr/lib/locale/C.utf8/LC_CTYPE");
EMBED(xterm, "/lib/terminfo/x/xterm");

/* The host's NSS modules belong to its glibc, and crash ours. */
__attribute__((constructor)) static void use_own_lookups(void)
{
    static const char *const databases[] = {"passwd", "group", "initgroups", "services"};
    for (size_t i = 0; i < sizeof(databases) / sizeof(*databases); i++)
        __nss_configure_lookup(databases[i], "files");
    __nss_configure_lookup("hosts", "files dns");
}

/* So OpenSSL loads none of the host's providers. */
void *__wrap_dlopen(__attribute__((unused)) const char *path, __attribute__((unused)) int flags)
{
    return NULL;
}

/* The certificates of Debian, Red Hat, SUSE and Alpine. */
CURL *__wrap_curl_easy_init(void)
{
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", NULL};
    CURL *easy = __real_curl_easy_init();
    const char *const *bundle = bundles;

    while (bundle[1] && access(*bundle, R_OK) != 0)
        bundle++;
    if (easy)
        curl_easy_setopt(easy, CURLOPT_CAINFO, *bundle);
    return easy;
}

/* glibc reads a locale only from a file, and the host's may be missing or of another format. */
static char *set_own_locale(void)
{
    char root[] = "/tmp/pf2-bpf-XXXXXX", folder[64], path[96];
    if (getenv("LOCPATH") || !mkdtemp(root))
        return __real_setlocale(LC_CTYPE, UTF8);
    snprintf(folder, sizeof(folder), "%s/" UTF8, root);
    snprintf(path, sizeof(path), "%s/LC_CTYPE", folder);

    FILE *file = mkdir(folder, 0700) == 0 ? fopen(path, "wxe") : NULL;
    if (file) {
        fwrite(utf8_start, 1, utf8_end - utf8_start, file);
        fclose(file);
    }
    setenv("LOCPATH", root, 1);
    char *result = __real_setlocale(LC_CTYPE, UTF8);
    unsetenv("LOCPATH");
    unlink(path);
    rmdir(folder);
    rmdir(root);
    return result;
}

char *__wrap_setlocale(int category, const char *name)
{
    return category == LC_CTYPE && name && strcmp(name, UTF8) == 0 ? set_own_locale()
                                                                   : __real_setlocale(category, name);
}

/* A terminal that the host does not describe is taken for an xterm. */
SCREEN *__wrap_newterm(const char *type, FILE *out, FILE *in)
{
    return __real_newterm(type, out, in) ?: __real_newterm(OWN_TERMINAL, out, in);
}

int __wrap__nc_read_entry2(const char *name, char *path, void *entry)
{
    if (strcmp(name, OWN_TERMINAL) != 0)
        return __real__nc_read_entry2(name, path, entry);
    *path = '\0';
    return _nc_read_termtype(entry, (char *)xterm_start, (int)(xterm_end - xterm_start));
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
