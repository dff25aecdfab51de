/* Where a build of Ruby can be probed. Sites are offsets in its file, as a uprobe wants them. */
#pragma once

#include "base/containers/vec.h"
#include "inspect/ruby/build.h"

enum site_kind {
    SITE_GVL_READY,
    SITE_GVL_SWITCH,
    SITE_GC_BEGIN,
    SITE_GC_END,
    SITE_CONSTANT_LOOKUP,
};

struct probe_site {
    enum site_kind kind;
    uint64_t offset, semaphore_offset;
};

struct probe_sites {
    VEC_OF(struct probe_site);
    /* Why there are none of a set, as the end of a sentence; NULL if there are. */
    const char *no_gvl, *no_gc, *no_jobs;
};

/* Returns 0 or -ENOMEM. Release `sites` with vec_release. */
int ruby_probe_sites(struct elf_file *file, const struct ruby_build *build, struct probe_sites *sites);
