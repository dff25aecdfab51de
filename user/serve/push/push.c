#include "serve/push/push.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "serve/agent/prometheus.h"

#define QUEUE_BYTES (16 << 20)
#define MAX_AGE (3000 * NS_PER_S) /* Pyroscope refuses what is an hour old */
#define FIRST_PAUSE NS_PER_S
#define LONGEST_PAUSE (60 * NS_PER_S)
#define DEFAULT_SERVICE "ruby"
#define SEPARATORS ", \t\r\n"

static const struct push_protocol *const protocols[PUSH_TARGETS] = {
    [PUSH_PYROSCOPE] = &pyroscope_protocol,
    [PUSH_OTLP] = &otlp_protocol,
};

struct pusher {
    struct label_set tags;
    struct push_queue *queues[PUSH_TARGETS];
    unsigned metrics[PUSH_TARGETS];
    struct push_memory memories[PUSH_TARGETS];
    unsigned missed_metrics; /* asked for and not recorded, as the user has been told */
};

static bool is_word(const char *word, const char *text, size_t length)
{
    return strlen(word) == length && strncasecmp(word, text, length) == 0;
}

unsigned push_parse_metrics(const char *text)
{
    unsigned chosen = 0;

    for (size_t length; *(text += strspn(text, SEPARATORS)); text += length) {
        int metric = 0;
        length = strcspn(text, SEPARATORS);
        while (!is_word(metrics[metric].name, text, length) && !is_word(metrics[metric].identifier, text, length))
            if (++metric == METRIC_COUNT)
                return 0;
        chosen |= 1U << metric;
    }
    return chosen;
}

static int start_queue(struct pusher *pusher, const struct push_options *options, enum push_target target)
{
    const struct push_protocol *protocol = protocols[target];
    const struct push_server *server = &options->servers[target];
    struct push_policy policy = {protocol->judge, QUEUE_BYTES, MAX_AGE, FIRST_PAUSE, LONGEST_PAUSE, protocol->explain};
    struct http_endpoint endpoint = {
        .url = server->url,
        .default_path = protocol->path,
        .content_type = protocol->content_type,
        .content_encoding = protocol->content_encoding,
        .credentials = server->credentials,
        .credentials_file = server->credentials_file,
        .tenant = options->tenant,
        .ca_file = options->ca_file,
        .timeout = options->timeout,
    };

    return server->url ? push_queue_start(&endpoint, &policy, &pusher->queues[target]) : 0;
}

int pusher_start(const struct push_options *options, struct pusher **out)
{
    struct pusher *pusher = calloc(1, sizeof(*pusher));
    if (!pusher)
        return -ENOMEM;

    pusher->tags = options->tags;
    for (int target = 0; target < PUSH_TARGETS; target++) {
        pusher->metrics[target] = options->servers[target].metrics;
        int result = start_queue(pusher, options, target);
        if (result < 0) {
            pusher_stop(pusher, 0);
            return result;
        }
    }
    *out = pusher;
    return 0;
}

/* The first value of a key stands. */
static void add_label(struct push_service *service, const char *key, const char *value)
{
    if (!key || !value || !*value || strlen(value) > PUSH_MAX_LABEL_SIZE)
        return;
    for (size_t i = 0; i < service->label_count; i++)
        if (strcmp(service->labels[i].key, key) == 0)
            return;
    service->labels[service->label_count++] = (struct label){key, value};
}

/* A tag may use either protocol's name for one of our labels. */
static const char *translate(const char *key, const struct push_protocol *protocol)
{
    for (int label = 0; label < PUSH_LABELS; label++)
        for (int target = 0; target < PUSH_TARGETS; target++)
            if (protocols[target]->label_names[label] && strcmp(protocols[target]->label_names[label], key) == 0)
                return protocol->label_names[label] ?: key;
    return key;
}

/* A systemd service has a name that lasts; a scope's is a number or an id. */
static void name_service(const struct process_event *process, char *name, size_t size)
{
    const char *unit = process->systemd_unit ?: "";
    const char *ending = strrchr(unit, '.') ?: "";

    if (process->service)
        snprintf(name, size, "%s", process->service);
    else if (!process->container_id && strcmp(ending, ".service") == 0)
        snprintf(name, size, "%.*s", (int)(ending - unit), unit);
    else
        snprintf(name, size, DEFAULT_SERVICE);
}

static void describe_service(struct push_service *service, const struct pusher *pusher,
                             const struct push_protocol *protocol, const struct profile *profile, size_t index)
{
    const struct process_event *process = &profile->processes.items[index];
    const char *const values[PUSH_LABELS] = {
        [LABEL_SERVICE] = service->name,           [LABEL_HOST] = profile->host,
        [LABEL_CONTAINER] = process->container_id, [LABEL_POD] = process->pod_uid,
        [LABEL_UNIT] = process->systemd_unit,      [LABEL_POD_NAME] = process->pod,
        [LABEL_NAMESPACE] = process->namespace,
    };

    name_service(process, service->name, sizeof(service->name));
    service->label_count = 0;
    vec_each(tag, &pusher->tags)
        add_label(service, translate(tag->key, protocol), tag->value);
    for (int label = 0; label < PUSH_LABELS; label++)
        add_label(service, protocol->label_names[label], values[label]);
}

static bool is_same_service(const struct push_service *left, const struct push_service *right)
{
    bool is_same = left->label_count == right->label_count;

    for (size_t i = 0; is_same && i < left->label_count; i++)
        is_same = strcmp(left->labels[i].key, right->labels[i].key) == 0 &&
                  strcmp(left->labels[i].value, right->labels[i].value) == 0;
    return is_same;
}

/* Cgroups that nothing tells apart must share a profile: Pyroscope keeps only one for a set of labels and a time. */
static int push_to(struct pusher *pusher, enum push_target target, const struct profile *profile,
                   const unsigned *metrics_of_process)
{
    size_t count = profile->processes.count;
    struct push_service *services = calloc(count + 1, sizeof(*services));
    uint32_t *service_of = calloc(count + 1, sizeof(*service_of));
    struct push_window window = {profile, services, 0, service_of, &pusher->memories[target]};
    int result = services && service_of ? 0 : -ENOMEM;

    for (size_t process = 0; process < count && result == 0; process++) {
        unsigned pushed = metrics_of_process[process] & (pusher->metrics[target] ?: ~0U);
        struct push_service *fresh = &services[window.service_count], *service = services;

        service_of[process] = PROFILE_NONE;
        if (!pushed)
            continue;
        describe_service(fresh, pusher, protocols[target], profile, process);
        while (!is_same_service(service, fresh))
            service++;
        window.service_count += service == fresh;
        service->metrics |= pushed;
        service_of[process] = service - services;
    }
    if (window.service_count)
        result = protocols[target]->encode(&window, pusher->queues[target]);
    free(services);
    free(service_of);
    return result;
}

static void find_weights(const struct profile *profile, unsigned *metrics_of_process)
{
    struct weighted item;

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        for (size_t cursor = 0; profile->has_metric[metric] && profile_next(profile, metric, &cursor, &item);)
            metrics_of_process[profile->threads.items[item.thread].process] |= 1U << metric;
}

static void warn_of_missing(struct pusher *pusher, const struct profile *profile, unsigned wanted)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (profile->has_metric[metric] || !(wanted & ~pusher->missed_metrics & 1U << metric))
            continue;
        pusher->missed_metrics |= 1U << metric;
        log_warn("%s is to be pushed, but is not being recorded\n  Turn it on, or take it off the list of metrics.",
                 metrics[metric].name);
    }
}

int pusher_add(struct pusher *pusher, const struct profile *profile)
{
    unsigned *metrics_of_process = calloc(profile->processes.count + 1, sizeof(*metrics_of_process));
    int result = 0;

    if (!metrics_of_process)
        return -ENOMEM;
    find_weights(profile, metrics_of_process);
    for (int target = 0; target < PUSH_TARGETS; target++) {
        if (!pusher->queues[target])
            continue;
        warn_of_missing(pusher, profile, pusher->metrics[target]);
        result = push_to(pusher, target, profile, metrics_of_process) ?: result;
    }
    free(metrics_of_process);
    return result;
}

bool pusher_works(struct pusher *pusher)
{
    for (int target = 0; target < PUSH_TARGETS; target++) {
        struct push_stats stats = {.is_failing = true};
        if (pusher->queues[target])
            push_queue_get_stats(pusher->queues[target], &stats);
        if (!stats.is_failing)
            return true;
    }
    return false;
}

void pusher_write_metrics(struct pusher *pusher, struct strbuf *out)
{
    struct push_stats stats[PUSH_TARGETS] = {0};
    char labels[PUSH_TARGETS][32], detailed[96];

    prometheus_family(out, "pf2_pushes_total", "Requests to a server, by how they ended. All but the sent are drops.");
    for (int target = 0; target < PUSH_TARGETS; target++) {
        if (!pusher->queues[target])
            continue;
        push_queue_get_stats(pusher->queues[target], &stats[target]);
        snprintf(labels[target], sizeof(labels[target]), "target=\"%s\"", protocols[target]->name);
        for (int outcome = 0; outcome < PUSH_ABANDONED; outcome++) {
            snprintf(detailed, sizeof(detailed), "%s,outcome=\"%s\"", labels[target], push_outcome_names[outcome]);
            prometheus_series(out, "pf2_pushes_total", detailed, (double)stats[target].outcomes[outcome]);
        }
    }
    prometheus_family(out, "pf2_push_retries_total", "Tries that failed and will be repeated.");
    for (int target = 0; target < PUSH_TARGETS; target++)
        if (pusher->queues[target])
            prometheus_series(out, "pf2_push_retries_total", labels[target], (double)stats[target].retries);
    prometheus_family(out, "pf2_push_queue_bytes", "Requests that are yet to be sent.");
    for (int target = 0; target < PUSH_TARGETS; target++)
        if (pusher->queues[target])
            prometheus_series(out, "pf2_push_queue_bytes", labels[target], (double)stats[target].queued_bytes);
    if (pusher->queues[PUSH_PYROSCOPE])
        prometheus_single(out, "pf2_push_cut_label_sets_total", "Stacks that went to Pyroscope without some labels.",
                          (double)pusher->memories[PUSH_PYROSCOPE].cut_label_sets);
}

void pusher_stop(struct pusher *pusher, int64_t patience)
{
    if (!pusher)
        return;
    for (int target = 0; target < PUSH_TARGETS; target++)
        if (pusher->queues[target])
            push_queue_close(pusher->queues[target], clock_now() + patience);
    for (int target = 0; target < PUSH_TARGETS; target++)
        push_queue_free(pusher->queues[target]);
    free(pusher);
}
