/*
 * Threads whose every moment is known, sampled and ticked as the real ones are. Over minutes chance is small, so a bias
 * against some kind of work would show. The runs are seeded, and the same each time.
 */
#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <inttypes.h>

#include "record/account/ledger.h"

#define STEP (100 * NS_PER_US)
#define TOLERANCE 0.08

/* A thread goes through these in turn, with one of them now and then left out. Frames a to m run, the others block. */
struct phase {
    char frame;
    int steps;
    int in_a_hundred;
};

struct scenario {
    char name[40];
    int sample_ms, tick_ms, seconds;
    bool is_renewed; /* each round is a new task, after a pause */
    struct phase phases[5];
};

static struct {
    unsigned seed;
    int64_t now, start;
    uint32_t tid;
    struct task_totals totals;
    bool is_alive, has_moved;
    int64_t cpu[128], wall[128]; /* what is left to be accounted for, by frame */
    int64_t true_wall[128];
    int64_t next_sample, next_tick, next_commit, slot;
} world;

static int64_t draw(int64_t below)
{
    return (int64_t)((double)rand_r(&world.seed) / ((double)RAND_MAX + 1) * (double)below);
}

static bool runs(char frame)
{
    return frame <= 'm';
}

static struct record_header header(uint32_t kind)
{
    return (struct record_header){kind, PROCESS, world.start + world.now};
}

static void send_stack(enum stack_source source, char frame, int64_t weight)
{
    struct stack_record *record = ledger_stack(0, source, world.tid, frame, 0);
    record->header = header(RECORD_STACK);
    record->task_began = world.totals.began;
    record->value = weight;
    ledger_take_stack(record);
}

static void send_task(uint32_t kind, enum task_state state)
{
    ledger_take(&(struct task_record){header(kind), 0, world.tid, world.totals, state, !world.has_moved, false},
                sizeof(struct task_record));
}

static void tick(const struct scenario *scenario, char frame)
{
    ledger_take(&(struct counters_record){header(RECORD_TICK_BEGIN), ledger.gc}, sizeof(struct counters_record));
    if (world.is_alive)
        send_task(RECORD_TASK, runs(frame) ? TASK_ON_CPU : TASK_BLOCKED);
    if (world.is_alive && !runs(frame) && world.has_moved)
        send_stack(SOURCE_TICK, frame, 0);
    world.has_moved = runs(frame);
    ledger_take(&(struct tick_end_record){header(RECORD_TICK_END), 0, MS(scenario->tick_ms), .is_whole = true},
                sizeof(struct tick_end_record));
    world.next_tick = world.now + MS(scenario->tick_ms) / 2 + draw(MS(scenario->tick_ms));
}

static void count_rows(void)
{
    vec_each(sample, &ledger.rows.samples)
        world.cpu[(int)ledger_frame(sample->stack)] -= sample->weight;
    vec_each(span, &ledger.rows.spans)
        world.wall[(int)ledger_frame(span->stack)] -= span->duration;
}

static void pass(const struct scenario *scenario, char frame, int steps)
{
    int64_t period = MS(scenario->sample_ms);
    world.has_moved = true;
    world.totals.blocks += !runs(frame);
    for (int64_t end = world.now + steps * STEP; world.now < end;) {
        int64_t passed = MIN(end, MIN(world.next_sample, world.next_tick)) - world.now;
        world.now += passed;
        if (world.is_alive) {
            world.totals.cpu += runs(frame) ? passed : 0;
            world.cpu[(int)frame] += runs(frame) ? passed : 0;
            world.wall[(int)frame] += passed;
            world.true_wall[(int)frame] += passed;
        }
        if (world.now >= world.next_sample) {
            if (world.is_alive && runs(frame))
                send_stack(SOURCE_TIMER, frame, period);
            world.next_sample = (world.slot += period) + draw(period);
        }
        if (world.now < world.next_tick)
            continue;
        tick(scenario, frame);
        if (world.now < world.next_commit)
            continue;
        world.next_commit = world.now + MS(900);
        if (world.now / MS(900) % 11) {
            ledger_commit(world.now / NS_PER_MS);
        } else {
            ledger_rotate(world.now / NS_PER_MS + 1);
            count_rows();
        }
        ledger_define_frames();
    }
}

static void live(const struct scenario *scenario)
{
    if (!world.is_alive) {
        world.tid++;
        world.totals = (struct task_totals){.began = world.start + world.now + 1};
        world.is_alive = true;
    }
    for (const struct phase *phase = scenario->phases; phase->frame; phase++) {
        if (draw(100) < phase->in_a_hundred)
            pass(scenario, phase->frame, phase->steps / 2 + (int)draw(phase->steps + 1));
    }
    if (scenario->is_renewed) {
        send_task(RECORD_THREAD_EXIT, TASK_ON_CPU);
        world.is_alive = false;
        pass(scenario, 'z', (int)draw(200));
    }
}

ParameterizedTestParameters(simulation, each_method_gets_its_time)
{
    static struct scenario scenarios[] = {
        {"short bursts beside long ones", 10, 30, 600, false, {{'a', 20, 100}, {'x', 300, 100}, {'b', 300, 7}}},
        {"the same under the agent", 52, 100, 2400, false, {{'a', 20, 100}, {'x', 300, 100}, {'b', 300, 7}}},
        {"a thread that hardly runs", 52, 52, 6000, false, {{'a', 10, 100}, {'x', 1000, 100}, {'b', 600, 2}}},
        {"a busy thread's rare blocks", 10, 30, 2400, false, {{'a', 500, 100}, {'x', 5, 100}, {'y', 1500, 1}}},
        {"threads of 7 ms", 10, 30, 300, true, {{'a', 30, 100}, {'x', 40, 100}}},
        {"threads of 100 ms under the agent", 52, 100, 1500, true, {{'a', 100, 100}, {'x', 700, 100}, {'y', 200, 100}}},
        {"threads of half a second", 10, 30, 2400, true, {{'y', 100, 100}, {'a', 200, 100}, {'x', 4700, 100}}},
        {"busy threads of half a second", 10, 30, 2400, true, {{'a', 2500, 100}, {'x', 100, 100}, {'b', 2500, 100}}},
    };
    return cr_make_param_array(struct scenario, scenarios, ARRAY_SIZE(scenarios));
}

ParameterizedTest(struct scenario *scenario, simulation, each_method_gets_its_time, .fini = ledger_release)
{
    ledger.period_ms = scenario->sample_ms;
    ledger_open();
    world.seed = world.tid = LEDGER_TASKS;
    world.start = (int64_t)ledger_header(0, 0).time;
    while (world.now < scenario->seconds * NS_PER_S)
        live(scenario);
    tick(scenario, 'a');
    ledger_close(world.now / NS_PER_MS + 1);
    count_rows();

    for (const struct phase *phase = scenario->phases; phase->frame; phase++) {
        double truth = (double)world.true_wall[(int)phase->frame];
        double cpu = (double)-world.cpu[(int)phase->frame] / truth,
               wall = (double)-world.wall[(int)phase->frame] / truth;
        cr_expect_float_eq(cpu, 0, TOLERANCE, "%s: CPU of %c is off by %.3f", scenario->name, phase->frame, cpu);
        cr_expect_float_eq(wall, 0, TOLERANCE, "%s: wall of %c is off by %.3f", scenario->name, phase->frame, wall);
        cr_expect_geq(wall, cpu - 1e-9 - !runs(phase->frame), "%s: less wall time than CPU time", scenario->name);
    }
    cr_expect_leq(-world.wall['['], world.now / 1000, "%s: %" PRId64 " ns unknown", scenario->name, -world.wall['[']);
}
