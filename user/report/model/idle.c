#include "report/model/idle.h"

#include <fnmatch.h>

#include "report/load/names.h"

enum role {
    ROLE_NONE = 1,
    ROLE_FETCHER, /* whatever waits below it waits for work */
    ROLE_WATCH,   /* it waits for a client or for another thread, whose own time is shown */
    ROLE_HANDOFF, /* for another thread to hand something over: work, or a resource */
    ROLE_PAUSE,   /* for a time, a child or one of several descriptors */
    ROLE_READ,
};

static const struct {
    const char *pattern;
    enum role role;
} roles[] = {
    {"NIO::Selector#select", ROLE_FETCHER},
    {"IO::Event::Selector::*#select", ROLE_FETCHER},
    {"Sidekiq::*#retrieve_work", ROLE_FETCHER},
    {"Puma::Client#reset", ROLE_FETCHER},
    {"PG::Connection#wait_for_notify", ROLE_FETCHER},
    {"Redis*#*subscri*", ROLE_FETCHER},
    {"RedisClient::PubSub#next_event", ROLE_FETCHER},
    {"INotify::Notifier#read_events", ROLE_FETCHER},
    {"Thread#join", ROLE_WATCH},
    {"Thread#value", ROLE_WATCH},
    {"Thread.stop", ROLE_WATCH},
    {"Ractor[#.]*", ROLE_WATCH},
    {"Ractor::Port#receive", ROLE_WATCH},
    {"*Server#*accept", ROLE_WATCH},
    {"Socket#*accept", ROLE_WATCH},
    {"EventMachine.run_machine*", ROLE_WATCH},
    {"Thread::*Queue#pop", ROLE_HANDOFF},
    {"Thread::*Queue#shift", ROLE_HANDOFF},
    {"Thread::*Queue#deq", ROLE_HANDOFF},
    {"Thread::Mutex#sleep", ROLE_HANDOFF},
    {"Thread::ConditionVariable#wait", ROLE_HANDOFF},
    {"Monitor#wait_for_cond", ROLE_HANDOFF},
    {"Kernel[#.]sleep", ROLE_PAUSE},
    {"Kernel[#.]select", ROLE_PAUSE},
    {"IO.select", ROLE_PAUSE},
    {"Process[#.]wait*", ROLE_PAUSE},
    {"Process::Status.wait", ROLE_PAUSE},
    {"IO#wait", ROLE_READ},
    {"IO#wait_readable", ROLE_READ},
    {"IO#*read*", ROLE_READ},
    {"IO#gets", ROLE_READ},
    {"Pitchfork::Waiter#get_readers", ROLE_WATCH},
    {"Unicorn::Waiter#get_readers", ROLE_WATCH},
};

/* What methods are called that go round and wait. In an application, `run` and `start` are as likely a job's. */
static const char *const loop_names[] = {
    "*[#._]loop", "*[#._]loop_*", "*[#.]serve", "*[#.]listen", "*Reaper[#.]*", "*[#._]reaper", "*[#._]heartbeat", NULL,
};
static const char *const library_loop_names[] = {
    "*[#.]run",
    "*[#.]start",
    "*[#.]work",
    "*#master_sleep",
    "*#handle_servers",
    "*#wait_for_termination",
    "*#launch",
    "*#interruptible_sleep",
    NULL,
};

/* Who asked for a wait. */
struct context {
    const struct profile_function *caller; /* the innermost Ruby code that is not part of the wait itself */
    bool is_in_loop;                       /* `caller` is the block of Kernel#loop */
    bool has_method;                       /* there is more than blocks and top levels between it and the thread */
    bool has_application, has_application_below_top;
    bool is_called_back; /* a gem called the application: this is a request or a job */
    bool has_fetcher;
};

/* What a function's name and path say. Every blocked stack asks for those of all its frames. */
struct traits {
    uint8_t role; /* 0 until they are asked for */
    uint8_t category;
    bool is_part_of_ruby, is_top, is_block, is_loop;
};

struct judge {
    const struct profile *profile;
    struct traits *traits; /* by function */
};

static enum role role_of(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
        if (fnmatch(roles[i].pattern, name, 0) == 0)
            return roles[i].role;
    }
    return ROLE_NONE;
}

static bool matches_any(const char *const *patterns, const char *name)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns;
}

static bool is_part_of_ruby(const struct profile_function *function)
{
    return function->kind == FRAME_CFUNC || function->path[0] == '<' ||
           (function->category == CATEGORY_CORE && strcmp(path_base(function->path), "monitor.rb") == 0);
}

static const struct traits *traits_of(struct judge *judge, uint32_t index)
{
    const struct profile_function *function = &judge->profile->functions.items[index];
    if (!judge->traits[index].role)
        judge->traits[index] = (struct traits){
            .role = role_of(function->name),
            .category = function->kind > FRAME_CFUNC ? CATEGORY_OTHER : function->category,
            .is_part_of_ruby = is_part_of_ruby(function),
            .is_top = name_is_top_level(function->name),
            .is_block = name_is_block(function->name),
            .is_loop = strcmp(function->name, "Kernel#loop") == 0,
        };
    return &judge->traits[index];
}

/* Takes in the next frame towards the root. False once the rest, such as `bundle exec`, says nothing. */
static bool widen(struct context *context, const struct traits *function)
{
    bool is_own = function->category == CATEGORY_APPLICATION, is_top = function->is_top;
    context->has_method |= !is_top && !function->is_block;
    context->is_called_back |= function->category == CATEGORY_GEM && context->has_application_below_top && !is_top;
    context->has_application |= is_own;
    context->has_application_below_top |= is_own && !is_top;
    return !(is_own && is_top);
}

static struct context context_of(struct judge *judge, uint32_t stack)
{
    const struct profile *profile = judge->profile;
    struct context context = {0};
    bool follows_caller = false;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t index = profile->frames.items[profile->stacks.items[stack].value].function;
        const struct traits *function = traits_of(judge, index);
        if (function->category == CATEGORY_OTHER)
            continue;
        context.has_fetcher |= !context.has_application && function->role == ROLE_FETCHER;
        if (function->is_part_of_ruby) {
            context.is_in_loop |= follows_caller && function->is_loop;
            continue;
        }
        follows_caller = !context.caller;
        context.caller = context.caller ?: &profile->functions.items[index];
        if (!widen(&context, function))
            break;
    }
    return context;
}

static bool waits_for_work(enum role role, const struct context *context)
{
    if (context->has_fetcher || role == ROLE_WATCH)
        return true;
    if (role == ROLE_NONE || context->is_called_back || !context->caller)
        return false;

    bool is_own = context->caller->category == CATEGORY_APPLICATION;
    bool is_main_loop = !context->has_method || matches_any(loop_names, context->caller->name) ||
                        (is_own ? context->is_in_loop : matches_any(library_loop_names, context->caller->name));
    if (role == ROLE_HANDOFF)
        return is_main_loop || is_own || !context->has_application_below_top;
    if (role == ROLE_PAUSE)
        return is_main_loop || !context->has_application;
    return is_main_loop && !is_own;
}

static bool is_idle(struct judge *judge, uint32_t stack)
{
    const struct profile *profile = judge->profile;
    stack = profile_ruby_leaf(profile, stack);
    if (!stack)
        return true; /* it has no Ruby code to run */
    struct context context = context_of(judge, stack);
    uint32_t leaf = profile->frames.items[profile->stacks.items[stack].value].function;
    return waits_for_work(traits_of(judge, leaf)->role, &context);
}

int idle_mark_spans(struct profile *profile)
{
    enum {
        UNJUDGED,
        WORK,
        IDLE
    };
    struct judge judge = {profile, calloc(profile->functions.count + 1, sizeof(struct traits))};
    uint8_t *verdicts = calloc(profile->stacks.count, 1);
    int error = judge.traits && verdicts ? 0 : -ENOMEM;
    vec_each(span, &profile->spans) {
        if (error || span->state != THREAD_BLOCKED || span->gvl_held || span->lock_wait)
            continue;
        if (verdicts[span->stack] == UNJUDGED)
            verdicts[span->stack] = is_idle(&judge, span->stack) ? IDLE : WORK;
        span->is_idle = verdicts[span->stack] == IDLE;
    }
    free(judge.traits);
    free(verdicts);
    return error;
}
