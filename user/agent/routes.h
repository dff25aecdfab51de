/* What the agent answers over HTTP. */
#pragma once

#include "agent/history.h"
#include "net/http_server.h"

struct routes {
    const char *token; /* NULL lets anyone in */
    struct history *history;
    /* Both are called from the server's threads. */
    void (*write_metrics)(void *context, struct strbuf *out);
    bool (*is_healthy)(void *context);
    void *context;
};

/* Its context is a struct routes. */
http_handler routes_answer;
