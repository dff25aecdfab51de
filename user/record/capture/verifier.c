#include "record/capture/verifier.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system/thread.h"
#include "base/text/strbuf.h"

#define LOG_SIZE (16 << 20)
#define SHOWN_LOG 3500 /* the verifier's complaint is at its end */

struct postponed {
    struct bpf_program *program;
    struct strbuf instructions, functions, lines;
    struct bpf_prog_load_opts options;
    _Atomic bool is_verified;
    _Atomic int result;
    pthread_t thread;
    bool has_thread, is_awaited;
};

static const struct {
    const char *name;
    enum bpf_prog_type type;
    enum bpf_attach_type attach_type;
} sections[] = {
    {"perf_event", .type = BPF_PROG_TYPE_PERF_EVENT},
    {"uprobe", .type = BPF_PROG_TYPE_KPROBE},
    {"iter.s/task", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER},
    {"raw_tp/sock_recv_length", .type = BPF_PROG_TYPE_RAW_TRACEPOINT},
    {"raw_tp/sock_send_length", .type = BPF_PROG_TYPE_RAW_TRACEPOINT},
};

static __thread struct verifier *loading; /* libbpf's handlers belong to the whole process */
static int set_up_result;

static int postpone(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
    struct bpf_insn stub[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    struct postponed *kept = calloc(1, sizeof(*kept));
    if (!kept || vec_push(loading, kept) < 0) {
        free(kept);
        return -ENOMEM;
    }
    if (sections[cookie].attach_type == BPF_TRACE_ITER)
        options->prog_flags |= BPF_F_SLEEPABLE;
    strbuf_add_bytes(&kept->instructions, bpf_program__insns(program), bpf_program__insn_cnt(program) * sizeof(*stub));
    strbuf_add_bytes(&kept->functions, options->func_info,
                     (size_t)options->func_info_cnt * options->func_info_rec_size);
    strbuf_add_bytes(&kept->lines, options->line_info, (size_t)options->line_info_cnt * options->line_info_rec_size);
    kept->program = program;
    kept->options = *options;
    kept->options.sz = sizeof(kept->options);
    kept->options.func_info = kept->functions.data;
    kept->options.line_info = kept->lines.data;
    if (kept->instructions.failed || kept->functions.failed || kept->lines.failed)
        return -ENOMEM;

    options->func_info = options->line_info = NULL;
    options->func_info_cnt = options->line_info_cnt = 0;
    return bpf_program__set_insns(program, stub, ARRAY_SIZE(stub));
}

static int attach_to_tracepoint(const struct bpf_program *program, long cookie, struct bpf_link **link)
{
    *link = bpf_program__attach_raw_tracepoint(program, basename(sections[cookie].name));
    return *link ? 0 : -errno;
}

static void register_handlers(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = (long)i, .prog_prepare_load_fn = postpone,
                    .prog_attach_fn = sections[i].type == BPF_PROG_TYPE_RAW_TRACEPOINT ? attach_to_tracepoint : NULL);
        int id = libbpf_register_prog_handler(sections[i].name, sections[i].type, sections[i].attach_type, &handler);
        set_up_result = MIN(set_up_result, id);
    }
}

int verifier_set_up(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
    return set_up_result;
}

int verifier_load(struct verifier *verifier, struct bpf_object *object)
{
    struct bpf_program *program;
    bpf_object__for_each_program(program, object)
    {
        if (bpf_program__autoload(program) && strcmp(bpf_program__section_name(program), "iter.s/task") == 0)
            TRY(bpf_program__set_attach_target(program, 0, "task"));
    }
    loading = verifier;
    return bpf_object__load(object);
}

static int load(const struct postponed *kept, struct bpf_prog_load_opts *options)
{
    return bpf_prog_load(bpf_program__type(kept->program), bpf_program__name(kept->program), "Dual MIT/GPL",
                         (const struct bpf_insn *)kept->instructions.data,
                         kept->instructions.length / sizeof(struct bpf_insn), options);
}

static void explain_refusal(const struct postponed *kept)
{
    struct bpf_prog_load_opts options = kept->options;
    options.log_buf = calloc(1, LOG_SIZE + 1);
    options.log_size = LOG_SIZE;
    options.log_level = 1;
    if (!options.log_buf)
        return;
    int fd = load(kept, &options);
    if (fd >= 0)
        close(fd);
    size_t length = strlen(options.log_buf);
    log_debug("the kernel refuses %s: %s", bpf_program__name(kept->program),
              options.log_buf + length - MIN(length, SHOWN_LOG));
    free(options.log_buf);
}

static void release_code(struct postponed *kept)
{
    strbuf_release(&kept->instructions);
    strbuf_release(&kept->functions);
    strbuf_release(&kept->lines);
}

static void *verify(void *context)
{
    struct postponed *kept = context;
    int fd = load(kept, &kept->options);
    kept->result = fd < 0 ? fd : dup3(fd, bpf_program__fd(kept->program), O_CLOEXEC) < 0 ? -errno : 0;
    if (fd < 0)
        explain_refusal(kept);
    else
        close(fd);
    kept->is_verified = kept->result == 0;
    if (kept->is_verified)
        verifier_log(kept->program);
    release_code(kept);
    return NULL;
}

static bool is_listed(const struct postponed *kept, const char *const *names)
{
    while (*names && strcmp(*names, bpf_program__name(kept->program)) != 0)
        names++;
    return *names;
}

void verifier_begin(struct verifier *verifier, const char *const *names)
{
    vec_each(each, verifier) {
        struct postponed *kept = *each;
        kept->is_awaited = is_listed(kept, names);
        if (!kept->instructions.length || !kept->is_awaited)
            continue;
        kept->result = -EINPROGRESS;
        int error = thread_start(&kept->thread, "pf2-verifier", verify, kept);
        kept->has_thread = error == 0;
        if (error)
            kept->result = error;
    }
}

bool verifier_is_busy(const struct verifier *verifier)
{
    vec_each(kept, verifier) {
        if ((*kept)->result == -EINPROGRESS)
            return true;
    }
    return false;
}

int verifier_await(struct verifier *verifier)
{
    int result = 0;
    vec_each(each, verifier) {
        struct postponed *kept = *each;
        if (kept->has_thread)
            pthread_join(kept->thread, NULL);
        kept->has_thread = false;
        result = result ?: kept->is_awaited ? kept->result : 0;
    }
    return result;
}

bool verifier_is_stub(const struct verifier *verifier, const struct bpf_program *program)
{
    vec_each(kept, verifier) {
        if ((*kept)->program == program)
            return !(*kept)->is_verified;
    }
    return false;
}

void verifier_log(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
        log_debug("verified %s: %u instructions", bpf_program__name(program), info.verified_insns);
}

void verifier_release(struct verifier *verifier)
{
    verifier_await(verifier);
    vec_each(kept, verifier) {
        release_code(*kept);
        free(*kept);
    }
    vec_release(verifier);
}
