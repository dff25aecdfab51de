/* Private to report/history: files to load, of which some may prove damaged or gone. */
#pragma once

#include "base/text/strbuf.h"
#include "report/load/load.h"

/* Times are nanoseconds since 1970. */
struct volume {
    char *path;
    int64_t start, end, grain;
    size_t bytes;
};

/* Zeroed, it is ready for use. */
struct shelf {
    VEC(struct volume) volumes;
    struct intern bad;       /* the paths that were passed over */
    struct strbuf complaint; /* about the first of those */
    int first_error;
    const _Atomic bool *stop; /* once it is set, loading fails with -ECANCELED. It may be NULL */
};

/* Opens a file, to learn its times. Returns 1 if it was added, 0 if it is passed over, or -ENOMEM. `folder` may be
 * NULL. */
int shelf_add(struct shelf *shelf, const char *folder, const char *name);

/* Takes the volumes from `count` on off again. */
void shelf_truncate(struct shelf *shelf, size_t count);

/* Returns -EAGAIN if a file has proved damaged on the way: fill the shelf again, which then passes over it. */
int shelf_load(struct shelf *shelf, const struct profile_filter *filter, const struct load_plan *plan,
               struct profile **out);

/* For when no file is left: logs why the first was not read, and returns that error. */
int shelf_complain(const struct shelf *shelf);

void shelf_release(struct shelf *shelf);
