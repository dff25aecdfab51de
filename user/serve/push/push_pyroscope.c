/*
 * Pyroscope's push.v1.PusherService, over Connect: a series of pprof for each service and metric.
 *
 * Version 2 answers only at its next flush, up to 500 ms later, so a request holds many series. The server keeps one
 * profile for a series and a time. That makes it safe to send a request again of which it has stored a part, and it
 * means that each part of a large profile needs a time of its own.
 */
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "push.pb-c.h"
#include "report/export/export.h"
#include "report/export/protobuf/pprof.h"
#include "serve/push/push.h"

/* The server's default limits. It refuses a profile past the first two, and cuts the leaf off a deeper stack. */
#define MAX_SAMPLES 16000
#define MAX_LABELS 30 /* of a series, which it makes of ours and a sample's together */
#define MAX_DEPTH 1000

/* Its rate limiter counts labels, and profiles before gzip. It allows a burst of 2 MiB. */
#define BYTES_PER_SECOND (4 << 20)
#define MAX_PART_BYTES (1 << 20)
#define MAX_BATCH_BYTES (3 << 19)
#define MAX_BATCH_SERIES 256 /* it writes so many at once; more would wait for another flush */

#define TIME_STEP NS_PER_MS /* version 1 compares times in milliseconds */
#define MAX_TIME_SHIFT (10 * NS_PER_S)

#define SERIES_LIMIT_WORDS "active series limit"

#define SPECIAL_LABELS 2

#define UUID_SIZE 37

/* The request that is being filled. Each series is a piece of it. */
struct batch {
    const struct profile *profile;
    struct push_queue *queue;
    struct strbuf body;
    size_t sizes[MAX_BATCH_SERIES], count;
    size_t cost; /* against the burst */
    int64_t last_time;
};

struct series {
    const struct push_service *service;
    struct batch *batch;
    enum metric metric;
};

static void make_uuid(char text[UUID_SIZE])
{
    uint64_t bits[2];

    arc4random_buf(bits, sizeof(bits));
    snprintf(text, UUID_SIZE, "%08x-%04x-4%03x-%04x-%012llx", (uint32_t)(bits[0] >> 32), (uint16_t)(bits[0] >> 16),
             (unsigned)bits[0] & 0xfff, ((unsigned)(bits[1] >> 48) & 0x3fff) | 0x8000, bits[1] & 0xffffffffffffULL);
}

static int send_batch(struct batch *batch)
{
    int64_t spacing = (int64_t)batch->cost * NS_PER_S / BYTES_PER_SECOND;
    int result = batch->count ? push_queue_add(batch->queue, batch->body.data, batch->sizes, batch->count, spacing) : 0;

    strbuf_truncate(&batch->body, 0);
    batch->count = batch->cost = 0;
    return result;
}

static int add_to_batch(struct batch *batch, const Push__Request *piece, size_t cost)
{
    if (batch->count == MAX_BATCH_SERIES || batch->cost + cost > MAX_BATCH_BYTES)
        TRY(send_batch(batch));

    size_t before = batch->body.length;
    export_pack(&batch->body, &piece->base);
    batch->sizes[batch->count++] = batch->body.length - before;
    batch->cost += cost;
    return batch->body.failed ? -ENOMEM : 0;
}

static int add_part(void *context, const struct pprof_part *part)
{
    const struct series *owner = context;
    const struct push_service *service = owner->service;
    size_t cost = part->plain_size;
    /* Without __delta__, the server takes a memory profile for a running total and subtracts the one before. */
    const struct label own[SPECIAL_LABELS] = {{"__name__", metrics[owner->metric].series}, {"__delta__", "false"}};
    Push__Label labels[ARRAY_SIZE(own) + ARRAY_SIZE(service->labels)];
    Push__Label *pointers[ARRAY_SIZE(labels)];
    Push__Sample sample = PUSH__SAMPLE__INIT;
    Push__Series series = PUSH__SERIES__INIT;
    Push__Request request = PUSH__REQUEST__INIT;
    char id[UUID_SIZE];

    series.n_labels = ARRAY_SIZE(own) + service->label_count;
    series.labels = pointers;
    for (size_t i = 0; i < series.n_labels; i++) {
        const struct label *label = i < ARRAY_SIZE(own) ? &own[i] : &service->labels[i - ARRAY_SIZE(own)];
        pointers[i] = &labels[i];
        push__label__init(&labels[i]);
        labels[i].name = (char *)label->key;
        labels[i].value = (char *)label->value;
        cost += strlen(label->key) + strlen(label->value);
    }
    make_uuid(id);
    sample.id = id;
    sample.raw_profile = (ProtobufCBinaryData){part->size, (uint8_t *)part->bytes};
    series.n_samples = request.n_series = 1;
    series.samples = (Push__Sample *[]){&sample};
    request.series = (Push__Series *[]){&series};
    owner->batch->last_time = MAX(owner->batch->last_time, part->time);
    return add_to_batch(owner->batch, &request, cost);
}

/* `options` has all that the window's series share. */
static int add_service(struct batch *batch, const struct push_service *service, struct pprof_options options)
{
    options.max_labels = MAX_LABELS - SPECIAL_LABELS - service->label_count;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        struct series series = {service, batch, metric};
        options.view.metric = metric;
        options.metrics = 1U << metric;
        if (service->metrics & options.metrics)
            TRY(pprof_encode(batch->profile, &options, add_part, &series));
    }
    return 0;
}

/* A window that a request ended early can be so short that its parts' times reach into the next one. */
static int64_t time_shift(const struct push_window *window)
{
    int64_t shift = window->memory->last_time + TIME_STEP - (window->profile->unix_start + window->profile->start);
    return shift > 0 && shift < MAX_TIME_SHIFT ? shift : 0; /* more, and the clock was set back */
}

static int encode(const struct push_window *window, struct push_queue *queue)
{
    size_t count = window->profile->processes.count, cut = 0;
    bool *members = calloc(count, sizeof(*members));
    struct batch batch = {.profile = window->profile, .queue = queue};
    struct pprof_options options = {
        .no_thread_labels = true, /* the server would make a series of each thread */
        .processes = members,
        .max_samples = MAX_SAMPLES,
        .max_bytes = MAX_PART_BYTES,
        .max_depth = MAX_DEPTH,
        .cut_label_sets = &cut,
        .time_shift = time_shift(window),
        .time_step = TIME_STEP,
    };
    int result = members ? 0 : -ENOMEM;

    for (size_t service = 0; service < window->service_count && result == 0; service++) {
        for (size_t process = 0; process < count; process++)
            members[process] = window->service_of[process] == service;
        result = add_service(&batch, &window->services[service], options);
    }
    if (result == 0)
        result = send_batch(&batch);
    window->memory->last_time = batch.last_time;
    if (cut && atomic_fetch_add(&window->memory->cut_label_sets, cut) == 0)
        log_warn("some samples have more labels than Pyroscope takes, and go there without their last ones by name\n"
                 "  Use fewer labels or tags.");
    strbuf_release(&batch.body);
    free(members);
    return result;
}

/* Version 1 answers a new series past its limit as it does too high a rate. Only the words differ. */
static enum push_verdict judge(const struct http_reply *reply)
{
    long status = reply->status;

    if (status < 300)
        return VERDICT_TAKEN;
    if (status == 429)
        return strcasestr(strbuf_text(&reply->body), SERIES_LIMIT_WORDS) ? VERDICT_PIECE_REFUSED : VERDICT_LIMITED;
    if (status == 400 || status == 413 || status == 422)
        return VERDICT_PIECE_REFUSED;
    if (status == 408 || (status >= 502 && status <= 504))
        return VERDICT_BUSY;
    return status >= 500 ? VERDICT_FAILED : VERDICT_REFUSED;
}

const struct push_protocol pyroscope_protocol = {
    .name = "pyroscope",
    .path = "/push.v1.PusherService/Push",
    .content_type = "application/proto",
    .label_names = {"service_name", "hostname", "container_id", "pod_uid", "systemd_unit", "pod", "namespace"},
    .judge = judge,
    .encode = encode,
};
