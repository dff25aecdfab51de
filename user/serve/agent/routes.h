/* What the agent answers over HTTP. */
#pragma once

#include "serve/http/http_server.h"
#include "serve/windows/history.h"

/* How far back the viewer shows. */
#define ROUTES_SPAN (60 * NS_PER_S)

enum health {
    HEALTH_GOOD,
    HEALTH_NO_SINK, /* it samples, but every profile is being lost */
    HEALTH_NOT_SAMPLING,
};

struct routes {
    const char *token;     /* NULL lets anyone in */
    const char *directory; /* of the recordings, or NULL */
    struct history *history;
    /* These are called from the server's threads. */
    void (*write_metrics)(void *context, struct strbuf *out);
    enum health (*check_health)(void *context);
    bool (*has_recordings)(void *context); /* and the latest are among them */
    void *context;
};

/* Its context is a struct routes. */
http_handler routes_answer;
