#include "cli/run/profiling.h"
#include "inspect/ruby/layout_file.h"

#define FIELD(name) .offset = offsetof(struct profiling_settings, name)
#define LAYOUT                                                                                                         \
    "layout", 0, "FILE", "further layouts of Ruby's structures, for a release that is newer than this one",            \
        OPTION_CUSTOM, .parse = parse_layout
#define UNSAFE_KERNEL                                                                                                  \
    "unsafe-kernel", 0, NULL, "record, with every feature, on a kernel that is known to lock up or crash that way",    \
        OPTION_FLAG, FIELD(unsafe_kernel)

static const char *const mode_names[] = {[MODE_BOTH] = "both", [MODE_CPU] = "cpu", [MODE_WALL] = "wall", NULL};
static const char *const probe_names[] = {
    [PROBES_AUTO] = "auto", [PROBES_ALWAYS] = "always", [PROBES_NEVER] = "never", NULL};

static const char *parse_layout(const char *path, __attribute__((unused)) void *field)
{
    return layout_file_load(path) == 0 ? NULL : "a file that scripts/generate-layouts --row has written";
}

const struct option_spec target_options[] = {
    {"pid", 'p', "PID[,PID...]", "these processes and their descendants", OPTION_PIDS, FIELD(pids)},
    {"cgroup", 0, "PATH", "a cgroup v2 and all below it: its directory, or its path in /proc/PID/cgroup", OPTION_TEXT,
     FIELD(cgroup)},
    {"container", 0, "ID", "a container of Docker, containerd, CRI-O or Podman, by its id or a unique prefix",
     OPTION_TEXT, FIELD(container)},
    {0},
};

const struct option_spec sampling_options[] = {
    {"frequency", 'F', "HZ", "samples for each second on a CPU (default 99; for the agent 19)", OPTION_RATE,
     FIELD(frequency)},
    {"interval", 'i', "MS", "the same, as milliseconds between samples", OPTION_MILLISECONDS, FIELD(interval_ms)},
    {"mode", 0, "MODE", "which time to sample (default both); cpu is the cheapest, and gives no wall or GVL figures",
     OPTION_CHOICE, FIELD(mode), .choices = mode_names},
    {"tick-rate", 0, "HZ",
     "hold this rate of sampling waiting threads and the GVL (default: that of -F, slowed as far as 10 Hz to stay "
     "under 2% of a core)",
     OPTION_RATE, FIELD(tick_rate)},
    {"probes", 0, "WHEN", "exact GVL and GC events by uprobe and USDT (default auto: while they are cheap)",
     OPTION_CHOICE, FIELD(probes), .choices = probe_names},
    {"alloc", 0, NULL, "sample allocations, with their sizes and classes", OPTION_FLAG, FIELD(alloc)},
    {"retained", 0, NULL, "the same, and tell which of them are still alive at the end", OPTION_FLAG, FIELD(retained)},
    {"faults", 0, NULL, "sample page faults", OPTION_FLAG, FIELD(faults)},
    {"no-native", 0, NULL, "leave out native frames", OPTION_FLAG, FIELD(no_native)},
    {"no-kernel", 0, NULL, "leave out kernel frames", OPTION_FLAG, FIELD(no_kernel)},
    {"no-gvl", 0, NULL, "do not watch the GVL", OPTION_FLAG, FIELD(no_gvl)},
    {"no-gc", 0, NULL, "do not watch the garbage collector", OPTION_FLAG, FIELD(no_gc)},
    {"no-requests", 0, NULL, "do not watch sockets for requests", OPTION_FLAG, FIELD(no_requests)},
    {"node", 0, "NAME", "what to call this host, for a profiler in a container (default: its host name)", OPTION_TEXT,
     FIELD(node)},
    {LAYOUT},
    {UNSAFE_KERNEL},
    {0},
};

const struct option_spec kernel_options[] = {{LAYOUT}, {UNSAFE_KERNEL}, {0}};

const struct option_spec duration_options[] = {
    {"duration", 'd', "TIME", "stop after this long: 500ms, 30s, 5m, 1h (default: at Ctrl-C, or when the target ends)",
     OPTION_TIME, FIELD(duration)},
    {0},
};
