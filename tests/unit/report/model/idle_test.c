#include "report/analysis/summary.h"
#include "support/rendered.h"

#define APP "@/app/a.rb:1;"
#define GEM "@/gems/some-1.0/lib/a.rb:1;"
#define MAIN "<main>" APP
#define THREAD "block in <main>" APP
#define REQUEST "block in Puma::ThreadPool#spawn_thread" GEM "Rack::App#call" GEM "Orders#show" APP
#define BUNDLE_EXEC "<main>@/usr/bin/bundle:1;Bundler::CLI#exec" GEM "c:Kernel#load;<top (required)>" APP

static struct profile *blocked_in(const char *frames, int64_t running)
{
    struct synthetic made;
    synthetic_begin(&made, NULL);
    uint32_t thread = synthetic_thread(&made, synthetic_process(&made, 100, "app"), 100, NULL);
    synthetic_span(&made, frames, (struct span_event){thread, .state = THREAD_BLOCKED, .duration = 10000 * MS});
    synthetic_span(&made, "a", (struct span_event){thread, .start = 10000 * MS, running});
    return synthetic_load(&made, NULL);
}

static bool is_idle(const char *frames, int64_t running)
{
    struct profile *profile = blocked_in(frames, running);
    struct summary summary;
    cr_assert_eq(summary_build(&summary, profile), 0);
    bool result = summary.threads[0].is_idle;
    summary_release(&summary);
    profile_free(profile);
    return result;
}

Test(idle, a_wait_for_work_is_idle)
{
    static const char *const stacks[] = {
        MAIN "c:Kernel#sleep;n:ppoll;k:schedule",
        MAIN "Batch#run" APP "c:Array#each;c:Thread#join",
        THREAD "Pool#next_job" APP "Thread::Queue#pop@<internal:thread_sync>:1",
        THREAD "Pool#next_job" APP
               "MonitorMixin::ConditionVariable#wait@/lib/ruby/3.4.0/monitor.rb:1;c:Monitor#wait_for_cond",
        THREAD "Server#next_client" APP "c:TCPServer#accept",
        THREAD "Cache#expire" APP "c:Kernel#loop;block in Cache#expire" APP "c:Kernel#sleep",
        BUNDLE_EXEC "Pool#next_job" APP "c:Thread::Queue#pop",
        MAIN "Puma::Launcher#run" GEM "Puma::Cluster#run" GEM "c:IO#wait_readable",
        MAIN "Sidekiq::CLI#run" GEM "Sidekiq::CLI#launch" GEM "c:IO#wait_readable",
        "SolidQueue::Worker#start_loop" GEM "SolidQueue::Processes::Interruptible#interruptible_sleep" GEM
        "c:IO#wait_readable",
        MAIN "Site#main" APP "WEBrick::GenericServer#start" GEM "block in WEBrick::GenericServer#start" GEM
             "c:IO.select",
        "block in Puma::ThreadPool#spawn_thread" GEM "c:Thread::ConditionVariable#wait;c:Thread::Mutex#sleep",
        "block in ActiveRecord::Reaper.spawn_thread" GEM "c:Kernel#sleep",
        "Sidekiq::Processor#fetch" GEM "Sidekiq::BasicFetch#retrieve_work" GEM "Redis#read" GEM "c:IO#wait_readable",
    };
    for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
        cr_expect(is_idle(stacks[i], 0), "%s", stacks[i]);
}

Test(idle, a_wait_within_work_is_not)
{
    static const char *const stacks[] = {
        THREAD "Object#slow_query" APP "c:Kernel#sleep",
        THREAD "c:Kernel#loop;" THREAD "Job#run" APP "c:Kernel#sleep",
        THREAD "c:IO#read",
        THREAD "Net::HTTP#get" GEM "c:Kernel#loop;block in Net::HTTP#get" GEM "c:IO.select",
        THREAD "ConnectionPool#checkout" GEM "c:Thread::ConditionVariable#wait;c:Thread::Mutex#sleep",
        THREAD "Object#convert" APP "c:Process.wait",
        THREAD "c:Thread::Mutex#synchronize",
        THREAD "c:Thread::SizedQueue#push",
        REQUEST "c:Thread::Queue#pop",
        REQUEST "c:Kernel#loop;block in Orders#show" APP "c:Kernel#sleep",
        REQUEST "c:PG::Connection#exec",
        "block in Exporter#start" GEM "Net::BufferedIO#rbuf_fill" GEM "c:IO#wait_readable",
    };
    for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
        cr_expect(!is_idle(stacks[i], 0), "%s", stacks[i]);
}

Test(idle, a_master_that_wakes_now_and_then_is_idle_but_a_lightly_loaded_worker_is_not)
{
    cr_assert(is_idle("Puma::Cluster#run" GEM "c:IO#wait_readable", 15 * MS));
    cr_assert(!is_idle(THREAD "c:Thread::Queue#pop", 150 * MS));
}
