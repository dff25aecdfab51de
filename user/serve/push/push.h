/*
 * Turns each window into requests for the servers that were named. Processes that get the same labels make one service.
 * A protocol is a file and a row in push.c.
 */
#pragma once

#include "report/model/profile.h"
#include "serve/push/push_queue.h"

/* Pyroscope allows a series 30 labels: the rest are ours, and the app's. */
#define PUSH_MAX_TAGS 16
#define PUSH_MAX_LABEL_SIZE 1024

enum push_target {
    PUSH_PYROSCOPE,
    PUSH_OTLP,
    PUSH_TARGETS,
};

/* The text must outlive the pusher. */
struct push_options {
    struct push_server {
        const char *url; /* NULL for none */
        const char *credentials, *credentials_file;
        unsigned metrics; /* a bit for each enum metric to push; 0 for all */
    } servers[PUSH_TARGETS];
    const char *tenant, *ca_file;
    int64_t timeout;
    struct label_set tags; /* in any order */
};

/* Reads a list such as "cpu, gvl-wait" into a server's `metrics`. Gives 0 if it is empty or has an unknown name. */
unsigned push_parse_metrics(const char *text);

struct pusher;

int pusher_start(const struct push_options *options, struct pusher **out);

/* Queues a window, and never waits for a server. */
int pusher_add(struct pusher *pusher, const struct profile *profile);

/* From any thread: adds the queues' figures, for Prometheus. */
void pusher_write_metrics(struct pusher *pusher, struct strbuf *out);

/* From any thread: false while every server has been failing for some seconds. One that is yet to be tried works. */
bool pusher_works(struct pusher *pusher);

/* Sends what it can within `patience`, and frees the pusher. */
void pusher_stop(struct pusher *pusher, int64_t patience);

/* What follows is for the protocols. */

/* Our own labels, which each protocol has its names for. */
enum push_label {
    LABEL_SERVICE,
    LABEL_HOST,
    LABEL_CONTAINER,
    LABEL_POD,
    LABEL_UNIT,
    LABEL_POD_NAME,
    LABEL_NAMESPACE,
    PUSH_LABELS,
};

struct push_service {
    unsigned metrics; /* a bit for each that is to be pushed, and has weight among its processes */
    struct label labels[PUSH_LABELS + PUSH_MAX_TAGS];
    size_t label_count;
    char name[PUSH_MAX_LABEL_SIZE + 1];
};

/* What an encoder keeps from one window to the next. */
struct push_memory {
    _Atomic uint64_t cut_label_sets; /* samples that had more labels than the server takes */
    int64_t last_time;               /* the latest that a profile was given, since 1970 */
};

struct push_window {
    const struct profile *profile;
    const struct push_service *services; /* at least one */
    size_t service_count;
    const uint32_t *service_of; /* by process; PROFILE_NONE for one that has nothing to push */
    struct push_memory *memory;
};

struct push_protocol {
    const char *name;
    const char *path, *content_type, *content_encoding;
    const char *label_names[PUSH_LABELS]; /* NULL for one that its encoder adds by itself */
    enum push_verdict (*judge)(const struct http_reply *reply);
    push_explainer *explain;
    int (*encode)(const struct push_window *window, struct push_queue *queue);
};

extern const struct push_protocol pyroscope_protocol, otlp_protocol;
