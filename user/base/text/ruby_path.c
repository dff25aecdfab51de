#include "base/text/ruby_path.h"

#include <ctype.h>

#include "base/common.h"
#include "base/text/search.h"
#include "base/text/strbuf.h"

#define DIGITS "0123456789"

/* Where NAME-VERSION, or NAME-COMMIT of a gem from git, begins. A directory "gems" alone may be the application's. */
static const char *gem_part(const char *path)
{
    const char *part = after(path, "/bundler/gems/");
    for (const char *name = after(path, "/gems/"); name; name = after(name - 1, "/gems/")) {
        const char *dash = name;
        while ((dash = strpbrk(dash, "-/")) && *dash == '-' && !isdigit((unsigned char)dash[1]))
            dash++;
        if (dash && *dash == '-')
            part = name;
    }
    return part;
}

/* What follows .../ruby/3.4.0/. */
static const char *library_part(const char *path)
{
    for (const char *version = after(path, "/ruby/"); version; version = after(version - 1, "/ruby/")) {
        size_t length = strspn(version, DIGITS ".+");
        if (length >= strlen("3.4.0") && version[length] == '/')
            return version + length + 1;
    }
    return NULL;
}

static const char *vendor_part(const char *path)
{
    const char *part = after(path, "/vendor_ruby/");
    return part ? part : after(path, "/site_ruby/");
}

bool path_is_command(const char *path)
{
    const char *base = path_base(path);
    const char *folder = base - MIN(base - path, (ptrdiff_t)strlen("bin/"));
    return !strchr(base, '.') && (starts_with(folder, "bin/") || starts_with(folder, "exe/"));
}

/* Our own gem may be loaded from anywhere, and Bundler writes a binstub with methods of its own. */
static bool is_tool(const char *path)
{
    return strstr(path, "lib/pf2/bpf/") || strstr(path, "lib/pf2/bpf.rb") || strstr(path, "lib/pf2-bpf.rb") ||
           (path_is_command(path) && strcmp(path_base(path), "bundle") == 0);
}

enum path_origin path_origin(const char *path)
{
    if (starts_with(path, "<internal:"))
        return PATH_OF_RUBY;
    if (gem_part(path) || is_tool(path))
        return PATH_OF_GEM;
    const char *vendored = vendor_part(path);
    if (vendored)
        return strstr(vendored, "rubygems") ? PATH_OF_RUBY : PATH_OF_GEM;
    return library_part(path) ? PATH_OF_RUBY : PATH_OF_APPLICATION;
}

const char *path_short(const char *path, const char *directory)
{
    const char *part = gem_part(path);
    if (*path != '/')
        return part && *path != '<' && *path != '(' ? part : path;
    if (part || (part = vendor_part(path)) || (part = library_part(path)))
        return part;
    size_t length = directory ? strlen(directory) : 0;
    return length > 1 && strncmp(path, directory, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void path_add_gem(struct strbuf *out, const char *path)
{
    const char *part = gem_part(path) ?: vendor_part(path);
    if (!part) {
        strbuf_add(out, path_is_command(path) ? "bundler" : "pf2-bpf");
        return;
    }
    const char *slash = strchrnul(part, '/'),
               *end = gem_part(path) ? memrchr(part, '-', slash - part) : strpbrk(part, "./");
    for (const char *dash = end; dash && *dash == '-'; dash = memrchr(part, '-', dash - part))
        end = strspn(dash + 1, DIGITS) && dash[1 + strspn(dash + 1, DIGITS)] == '.' ? dash : end;
    strbuf_add_bytes(out, part, (end ?: slash) - part);
}
