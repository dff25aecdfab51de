/* What the path of a file of Ruby source says. */
#pragma once

#include <stdbool.h>

enum path_origin {
    PATH_OF_APPLICATION,
    PATH_OF_GEM,
    PATH_OF_RUBY,
};

enum path_origin path_origin(const char *path);

/*
 * The end of a path that a person needs: "rack-3.0.8/lib/rack/etag.rb", "net/http.rb", or what is below `directory`,
 * which may be NULL.
 */
const char *path_short(const char *path, const char *directory);

struct strbuf;

/* Appends the name, without a version, of the gem that a PATH_OF_GEM is in. */
void path_add_gem(struct strbuf *out, const char *path);

const char *path_base(const char *path);

/* Whether it is a script without an extension in a folder of commands: bin/rails. */
bool path_is_command(const char *path);
