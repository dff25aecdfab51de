/*
 * Has the kernel verify the large programs side by side, and each only when it is needed.
 *
 * libbpf loads an object's programs one after another, and to load more later it must relocate the whole object again.
 * So a handler keeps each such program's relocated instructions, and gives libbpf a stub to load. Once the real program
 * is verified it takes over the stub's descriptor, and libbpf attaches it as its own.
 */
#pragma once

#include "base/containers/vec.h"

struct bpf_object;
struct bpf_program;
struct postponed;

struct verifier {
    VEC_OF(struct postponed *);
};

/* Before an object is opened. Returns 0 or -errno, as do the others. */
int verifier_set_up(void);

/* Loads the object, with stubs. */
int verifier_load(struct verifier *verifier, struct bpf_object *object);

/* Begins to verify those of `names`, which NULL ends, that are still stubs; and waits for that. For one thread at a
 * time. */
void verifier_begin(struct verifier *verifier, const char *const *names);
bool verifier_is_busy(const struct verifier *verifier);
int verifier_await(struct verifier *verifier);

bool verifier_is_stub(const struct verifier *verifier, const struct bpf_program *program);

/* Says in the debug log how much work a loaded program was. */
void verifier_log(const struct bpf_program *program);

void verifier_release(struct verifier *verifier);
