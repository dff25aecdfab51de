/* What is known of each Ruby release. */
#pragma once

#include "abi/ruby.h"
#include "base/common.h"

struct ruby_version {
    unsigned major, minor, patch;
};

enum ruby_platform {
    RUBY_ON_X86_64,
    RUBY_ON_ARM64,
    RUBY_ON_MUSL, /* its types are the same size on both CPUs */
};

struct layout_row {
    struct ruby_version version; /* the first release that has this layout */
    enum ruby_platform platform;
    struct ruby_layout layout;
};

#define RUBY_MAX_CANDIDATES 24

/* It is tried before the table's own rows of its release. False if there is no room. */
bool ruby_layout_add(const struct layout_row *row);
bool ruby_layout_was_added(const struct ruby_layout *layout);

/* The layouts of a version's minor release, the likeliest first. None if that release is not known. */
size_t ruby_layout_candidates(struct ruby_version version, enum ruby_platform platform,
                              const struct ruby_layout *candidates[RUBY_MAX_CANDIDATES]);

/* NULL if the release is not known. */
const struct ruby_gc_layout *ruby_gc_layout_of(struct ruby_version version);

struct ruby_heap_layout ruby_heap_layout_of(struct ruby_version version);

/* The oldest and the newest release in the table. */
void ruby_layout_range(struct ruby_version *oldest, struct ruby_version *newest);
