#include "report/model/waits.h"

#include <fnmatch.h>

#include "base/text/search.h"
#include "base/text/strbuf.h"

#define POOL_DEPTH 12 /* Ruby frames from a pool's code to the leaf */

static const struct {
    const char *name;
    uint32_t ports[3];
    const char *clients[4]; /* how the names of their methods begin */
} services[] = {
    {"PostgreSQL", {5432, 6432}, {"PG::"}},
    {"MySQL", {3306}, {"Mysql2::", "Trilogy"}},
    {"Redis", {6379, 26379}, {"RedisClient", "Redis::", "Redis#"}},
    {"Memcached", {11211}, {"Dalli::"}},
    {"MongoDB", {27017}, {"Mongo::"}},
    {"AMQP", {5672, 5671}, {"Bunny::"}},
    {"Kafka", {9092}, {"Kafka::"}},
    {"Elasticsearch", {9200}, {0}},
    {"SMTP", {25, 465, 587}, {"Net::SMTP"}},
    {"DNS", {53}, {"Resolv::"}},
    {"HTTP", {80, 443}, {"Net::HTTP", "Excon::", "HTTP::", "HTTPX::"}},
};

static const struct {
    const char *pattern, *title;
} leaves[] = {
    {"Thread::*Queue#*", "queue"},
    {"Thread::Mutex#sleep", "condition"},
    {"Thread::ConditionVariable#wait", "condition"},
    {"Monitor#wait_for_cond", "condition"},
    {"Thread#join", "join"},
    {"Thread#value", "join"},
    {"Kernel[#.]sleep", "sleep"},
    {"Thread.stop", "sleep"},
    {"Process[#.]wait*", "other child process"},
    {"Process::Status.wait", "other child process"},
    {"Kernel[#.]system", "other child process"},
    {"Addrinfo.*", "other name lookup"},
    {"*Socket.getaddr*", "other name lookup"},
};

/* ActiveRecord's, and the connection_pool gem's. */
static const char *const pool_methods[] = {"*ConnectionPool::*Queue#wait_poll", "*ConnectionPool::TimedStack#pop"};

struct namer {
    struct profile *profile;
    const char **services; /* by resource; NULL unless one is known */
    struct map known;      /* a resource and a stack, to 1 + their wait */
    struct intern titles;
    struct strbuf title;
};

static const struct profile_function *function_at(const struct profile *profile, uint32_t stack)
{
    return profile_function_of(profile, profile->stacks.items[stack].value);
}

/* Only a client library's own frames may lie between it and the wait: it may call back, and that may call another. */
const char *waits_client_of(const struct profile *profile, uint32_t stack)
{
    for (; stack && function_at(profile, stack)->category != CATEGORY_APPLICATION;
         stack = profile->stacks.items[stack].parent) {
        const char *name = function_at(profile, stack)->name;
        for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
            for (size_t j = 0; j < ARRAY_SIZE(services[i].clients) && services[i].clients[j]; j++) {
                if (starts_with(name, services[i].clients[j]))
                    return services[i].name;
            }
        }
    }
    return NULL;
}

static const char *service_by_port(uint32_t port)
{
    for (size_t i = 0; port && i < ARRAY_SIZE(services); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(services[i].ports); j++) {
            if (services[i].ports[j] == port)
                return services[i].name;
        }
    }
    return NULL;
}

static bool is_peer(const struct resource *resource)
{
    return resource->kind >= RESOURCE_TCP && resource->kind <= RESOURCE_UNIX && resource->end == END_CALLER &&
           resource->name;
}

/* One peer has one name, whichever of its stacks showed it. */
static int find_services(struct namer *namer)
{
    vec_each(span, &namer->profile->spans) {
        const struct resource *resource = span->wait ? &namer->profile->resources.items[span->wait - 1] : NULL;
        if (!resource || !is_peer(resource) || namer->services[span->wait])
            continue;
        struct map_entry *tried = map_insert(&namer->known, (uint64_t)span->wait << 32 | span->stack);
        if (!tried)
            return -ENOMEM;
        if (!tried->number++)
            namer->services[span->wait] =
                service_by_port(resource->number) ?: waits_client_of(namer->profile, span->stack);
    }
    map_clear(&namer->known);
    return 0;
}

static enum wait_kind describe_socket(struct strbuf *title, const struct resource *resource, const char *service)
{
    static const char *const ends[] = {
        [END_CALLER] = "", [END_ACCEPTED] = " client of", [END_LISTENER] = " listening on"};
    strbuf_printf(title, "%s%s",
                  resource->kind == RESOURCE_TCP   ? "tcp"
                  : resource->kind == RESOURCE_UDP ? "udp"
                                                   : "unix",
                  ends[resource->end]);
    if (resource->kind != RESOURCE_UNIX)
        strbuf_printf(title, " %s:%u", resource->name ?: "", resource->number);
    else
        strbuf_printf(title, " %s", resource->name ?: "(unnamed)");
    if (service)
        strbuf_printf(title, " %s", service);
    return is_peer(resource) ? WAIT_FOR_PEER : WAIT_FOR_FILE;
}

static bool is_in_pool(const struct profile *profile, uint32_t stack)
{
    for (int depth = 0; stack && depth < POOL_DEPTH; stack = profile->stacks.items[stack].parent) {
        const struct profile_function *function = function_at(profile, stack);
        if (function->category == CATEGORY_APPLICATION)
            return false;
        for (size_t i = 0; i < ARRAY_SIZE(pool_methods); i++) {
            if (fnmatch(pool_methods[i], function->name, 0) == 0)
                return true;
        }
        depth += function->kind <= FRAME_CFUNC;
    }
    return false;
}

static enum wait_kind describe_leaf(struct strbuf *title, const struct profile *profile, uint32_t leaf)
{
    const char *name = "other";
    for (size_t i = ARRAY_SIZE(leaves); leaf && i-- > 0;)
        name = fnmatch(leaves[i].pattern, function_at(profile, leaf)->name, 0) == 0 ? leaves[i].title : name;
    bool is_pool = strcmp(name, "condition") == 0 && is_in_pool(profile, leaf);
    strbuf_printf(title, "%s%s", name, is_pool ? " of a connection pool" : "");
    return is_pool ? WAIT_FOR_POOL : WAIT_FOR_OTHER;
}

static enum wait_kind describe_block(struct namer *namer, const struct profile_span *span)
{
    const struct profile *profile = namer->profile;
    const struct resource *resource =
        span->wait ? &namer->profile->resources.items[span->wait - 1] : &(struct resource){0};
    uint32_t leaf = profile_ruby_leaf(profile, span->stack);
    switch (resource->kind) {
    case RESOURCE_MUTEX:
        strbuf_add(&namer->title,
                   leaf && fnmatch("Monitor#*", function_at(profile, leaf)->name, 0) == 0 ? "monitor" : "mutex");
        return WAIT_FOR_LOCK;
    case RESOURCE_TCP:
    case RESOURCE_UDP:
    case RESOURCE_UNIX:
        return describe_socket(&namer->title, resource, namer->services[span->wait]);
    case RESOURCE_PIPE:
        strbuf_add(&namer->title, "pipe");
        return WAIT_FOR_FILE;
    case RESOURCE_FILE:
        strbuf_printf(&namer->title, "file %s", resource->name ?: "/");
        return WAIT_FOR_FILE;
    case RESOURCE_SEVERAL:
        strbuf_add(&namer->title, "other several descriptors");
        return WAIT_FOR_OTHER;
    case RESOURCE_NONE:
    case RESOURCE_GVL:
    case RESOURCE_KINDS:
        break;
    }
    return describe_leaf(&namer->title, profile, leaf);
}

/* Takes the title from the namer, and empties it there. */
static int add_wait(struct namer *namer, enum wait_kind kind, const char *service, uint32_t *wait)
{
    struct profile *profile = namer->profile;
    uint32_t text;
    int is_new = namer->title.failed ? -ENOMEM : intern_string(&namer->titles, strbuf_text(&namer->title), wait);
    if (is_new > 0) {
        TRY(intern_string(&profile->strings, strbuf_text(&namer->title), &text));
        TRY(vec_push(&profile->waits, (struct profile_wait){intern_value(&profile->strings, text), kind, service}));
    }
    strbuf_truncate(&namer->title, 0);
    return MIN(is_new, 0);
}

static int name_span(struct namer *namer, struct profile_span *span)
{
    static const char *const titles[THREAD_STATES] = {
        [THREAD_RUNNING] = "running", [THREAD_RUNNING_FREE] = "running", [THREAD_GC] = "running",
        [THREAD_GVL_WAIT] = "gvl",    [THREAD_RUN_QUEUE] = "run queue",  [THREAD_THROTTLED] = "run queue (throttled)",
        [THREAD_STOPPED] = "stopped", [THREAD_UNKNOWN] = "other",
    };
    bool is_blocked = span->state == THREAD_BLOCKED;
    struct map_entry *entry =
        map_insert(&namer->known, is_blocked ? (uint64_t)span->wait << 32 | span->stack : UINT64_MAX - 1 - span->state);
    if (!entry)
        return -ENOMEM;
    if (!entry->number) {
        strbuf_add(&namer->title, is_blocked ? "" : titles[span->state]);
        enum wait_kind kind = is_blocked                      ? describe_block(namer, span)
                              : span->state == THREAD_UNKNOWN ? WAIT_FOR_OTHER
                                                              : WAIT_FOR_NOTHING;
        TRY(add_wait(namer, kind, is_blocked ? namer->services[span->wait] : NULL, &span->wait));
        entry->number = span->wait + 1;
    }
    span->wait = entry->number - 1;
    return 0;
}

static int name_trips(struct namer *namer, struct profile_trips *trips)
{
    struct map_entry *entry = map_insert(&namer->known, (uint64_t)trips->wait << 32 | UINT32_MAX);
    if (!entry)
        return -ENOMEM;
    const struct resource *resource =
        trips->wait ? &namer->profile->resources.items[trips->wait - 1] : &(struct resource){0};
    if (!entry->number && is_peer(resource)) {
        const char *service = namer->services[trips->wait] ?: service_by_port(resource->number);
        TRY(add_wait(namer, describe_socket(&namer->title, resource, service), service, &trips->wait));
    } else if (!entry->number) {
        strbuf_add(&namer->title, "other");
        TRY(add_wait(namer, WAIT_FOR_OTHER, NULL, &trips->wait));
    }
    entry->number = entry->number ?: trips->wait + 1;
    trips->wait = entry->number - 1;
    return 0;
}

int waits_name_spans(struct profile *profile)
{
    struct namer namer = {profile, .services = calloc(profile->resources.count + 1, sizeof(char *))};
    strbuf_add(&namer.title, "running");
    int error =
        namer.services ? add_wait(&namer, WAIT_FOR_NOTHING, NULL, &(uint32_t){0}) ?: find_services(&namer) : -ENOMEM;
    vec_each(span, &profile->spans)
        error = error ?: name_span(&namer, span);
    vec_each(trips, &profile->trips)
        error = error ?: name_trips(&namer, trips);
    free(namer.services);
    map_release(&namer.known);
    intern_release(&namer.titles);
    strbuf_release(&namer.title);
    return error;
}
