#include "serve/agent/rolling.h"

#include <malloc.h>

#include "base/system/thread.h"
#include "store/archive/catalog.h"

static void *run(void *context)
{
    struct rolling *rolling = context;
    roller_run(&rolling->roller, rolling->age ? rolling->until - rolling->age : 0, rolling->until);
    malloc_trim(0);
    rolling->is_done = true;
    return NULL;
}

bool rolling_advance(struct rolling *rolling, int64_t until)
{
    bool has_ended = rolling->has_thread && rolling->is_done;
    int64_t period = catalog_levels[1].period;

    if (has_ended) {
        pthread_join(rolling->thread, NULL);
        rolling->has_thread = false;
        rolling->is_done = false;
    }
    if (!rolling->has_thread && until / period != rolling->until / period) {
        rolling->until = until;
        rolling->has_thread = thread_start(&rolling->thread, "rollups", run, rolling) == 0;
    }
    return has_ended;
}

void rolling_stop(struct rolling *rolling)
{
    rolling->roller.stop = true;
    if (rolling->has_thread)
        pthread_join(rolling->thread, NULL);
    roller_release(&rolling->roller);
}
