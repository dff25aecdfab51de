# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/agents"

# Short and periodic work has its time at default settings. The truth is the workload's own clocks, method by method.
class ShortWorkTest < E2E::Test
  include E2E::Agents

  parallelize_me!

  BUILDS = Rubies.named("debian-3.1", "conda-3.4")
  RATES = { "record" => 99, "agent" => 19 }.freeze
  SECONDS = { "record" => 5, "agent" => 12 }.freeze # fewer samples a second take longer to tell as much

  RATES.each do |command, rate|
    define_method "test_jobs_with_the_timers_own_period_have_equal_shares_under_#{command}" do
      steps = Array.new(6) { ["job#{_1}", "spin", 0.12 / rate] }

      assert_times command, [{ period: 1.0 / rate, steps: }], seconds: 2 * SECONDS[command]
    end

    test_each "a_thread_for_each_request_has_its_time_under_#{command}", BUILDS do |ruby|
      actor = { in: "thread", pause: 0.004, steps: [["work", "spin", 0.3 / rate], ["query", "sleep", 0.4 / rate]] }

      assert_times command, [actor], ruby:
    end
  end

  def test_brief_forks_have_their_time
    assert_times "record", [{ in: "fork", pause: 0.004, steps: [["work", "spin", 0.004], ["query", "sleep", 0.008]] }]
  end

  def test_time_in_mmap_and_beside_it_is_not_lost
    assert_times "record", [{ pause: 0.001, steps: [["map", "map", 0.004], ["nap", "sleep", 0.004]] }]
  end

  { 1 => ["debian-3.1"], 2 => ["conda-3.4"], 3 => ["stripped-4.0"], 4 => ["conda-2.7"],
    5 => ["conda-3.3", "1"], 6 => ["stripped-4.0", "1"] }.each do |seed, (name, mn)|
    test_each "drawn_workload_#{seed}#{'_under_mn' if mn}_has_its_times", Rubies.named(name) do |ruby|
      assert_times "record", draw_plan(Random.new(seed), forks: !mn), ruby:, env: { "RUBY_MN_THREADS" => mn }
    end
  end

  def test_short_commands_have_all_the_cpu_time_that_the_kernel_counts
    command = "#{Rubies.default.path} --disable-gems -e 'i = 0; i += 1 while i < 500_000'"
    recording = record_command("bash", "-c", "for i in $(seq 50); do #{command}; done; times")
    truth = recording.profiler.stdout.lines.last.scan(/(\d+)m([\d.]+)s/).sum { |m, s| (60 * m.to_i) + s.to_f }

    assert_equal 50, recording.processes.size
    assert_within 0.05, truth, recording.processes.sum { _1[:cpu_s] }, "the processes' CPU time"
    assert_within 0.05, truth, recording.folded.total / 1e6, "the stacks' CPU time"
    assert_operator recording.folded.share("[starting]"), :>, 0.02
  end

  # Their shell is as new to the profiler as they are, so it first hears of each as a fork.
  def test_commands_that_come_and_go_before_the_profiler_looks_are_all_counted
    ruby = "#{Rubies.default.path} --disable-gems -e 1"
    script = "echo ready; read x; sh -c 'for i in 1 2 3; do #{ruby}; done'; echo over"
    require_root
    profiler = start_pf2("record", "-o", tmp("out.pf2"), "--", "sh", "-c", script).tap { _1.wait_for(/ready/) }
    profiler.signal("STOP").tell.wait_for(/over/)

    assert_equal 0, profiler.signal("CONT").status
    assert_equal [true] * 3, Recording.new(tmp("out.pf2")).processes.map { _1[:cpu_s].positive? }
  end

  test_each "a_ruby_that_ends_at_once_is_found", BUILDS do |ruby|
    recording = record_command(ruby.path, "--version")

    refute_match(/no Ruby was found/, recording.profiler.stderr)
    assert_operator recording.folded.with("[starting]").total, :positive?
  end

  private

  # Steps of 0.3 to 100 ms, as likely in one tenfold range as in the next.
  def draw_plan(random, forks:)
    Array.new(3) do |actor|
      steps = Array.new(3) do |step|
        ["step#{actor}#{step}", step.odd? ? "sleep" : %w[spin sleep].sample(random:), 0.0003 * (333**random.rand)]
      end
      rhythm = random.rand < 0.5 ? { period: [1.0 / 99, 0.05, 0.1].sample(random:) } : { pause: 0.1 * random.rand }
      { in: ["place", "thread", *("fork" if forks)].rotate(actor).first, steps:, **rhythm }
    end
  end

  def record(command, workload)
    return record_attached(workload) if command == "record"

    agent = start_agent("-p", workload.pid, "--dir", tmp("windows"), "--period", "2s")
    truth = workload.tell.next_report
    agent.stop
    Recording.new(recordings(tmp("windows")), truth:)
  end

  # A drawn step may be too brief for any sample, so that only too much of it can show. Together they must do better.
  def assert_times(command, plan, seconds: SECONDS[command], **how)
    recording = record(command, start_workload("rounds", seconds, JSON.generate(plan), **how))
    cpu, wall = %w[cpu wall].map { recording.ruby_stacks(metric: _1) }
    has_cpu_clocks = !how.dig(:env, "RUBY_MN_THREADS") # a carrier's clock is not the thread's
    grain = recording.grain("cpu")
    chance = { grain:, whole: recording.cpu_s + (E2E::Chance::BALANCE_VARIANCE * grain), widest: Float::INFINITY }

    recording.truth[:wall].each do |name, truth|
      seen = [cpu, wall].map { _1.with("Rounds##{name}").total / 1e6 }

      assert_wall 0.15, truth, recording, "Rounds##{name}", widest: Float::INFINITY
      assert_sampled 0.05, recording.truth[:cpu][name], seen.first, "CPU of #{name}", **chance if has_cpu_clocks
      assert_operator seen.last, :>=, seen.first - 0.001, "#{name} has less wall time than CPU time"
    end
    assert_sum_of_steps recording, wall
  end

  def assert_sum_of_steps(recording, stacks)
    truth = recording.truth[:wall]

    assert_sampled 0.15, truth.values.sum, truth.keys.sum { stacks.with("Rounds##{_1}").total } / 1e6,
                   "wall time of all", grain: recording.grain("wall", frame: "Rounds#timed")
  end
end
