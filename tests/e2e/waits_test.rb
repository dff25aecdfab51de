# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/agents"

# What blocked threads wait for, and who holds it. The truth is the workloads' own clocks, addresses and threads.
class WaitsTest < E2E::Test
  include E2E::Agents

  parallelize_me!

  MN = { "RUBY_MN_THREADS" => "1" }.freeze
  BUILDS = [*Rubies.named("debian-3.1", "stripped-4.0").map { [_1, {}] },
            *Rubies.named("debian-3.3").map { [_1, MN] }].freeze

  BUILDS.each do |ruby, env|
    test_each "each_peer_has_its_time#{'_under_mn' if env == MN}", [ruby] do
      workload = start_workload("peers", 4, ruby:, env:)
      recording = record_attached(workload)
      stacks = recording.ruby_stacks(metric: "wall", by: "wait").with("Object#measure")

      recording.truth.each do |title, truth|
        assert_sampled 0.15, truth, stacks.with(title.to_s).total / 1e6, title, grain: recording.tick_weight
      end
      assert_match(/What they were blocked on.*\n(.*\n)*?.* HTTP .*peers\.rb:\d+$/, recording.report)
    end

    { "mutex" => "sleep", "monitor" => "spin" }.each do |lock, work|
      test_each "a_#{lock}s_wait_is_blamed_on_holders_that_#{work}#{'_under_mn' if env == MN}", [ruby] do
        recording = record_attached(start_workload("lock_turns", 4, lock, work, ruby:, env:))

        assert_lock recording, lock
      end
    end

    test_each "a_thread_that_wakes_while_it_is_read_lends_its_lock_to_no_other_stack#{'_under_mn' if env == MN}",
              [ruby] do
      recording = record_attached(start_workload("lock_scramble", 2, ruby:, env:), "--tick-rate", 499)
      wait = recording.ruby_stacks(metric: "lock-wait")

      assert_operator wait.total, :positive?
      assert_equal wait.total, wait.with_leaf("Monitor#synchronize").total
    end
  end

  test_each "dump_says_what_each_thread_waits_for" do |ruby|
    assert_standing start_workload("standing", ruby:)
  end

  test_each "dump_says_what_each_thread_waits_for_under_mn", Rubies.since("3.3") do |ruby|
    assert_standing start_workload("standing", ruby:, env: MN)
  end

  def test_dump_names_a_deadlock_groups_equal_stacks_and_takes_a_thread
    require_root
    workload = start_workload("standing")
    text, one = [[], %w[--thread wanter]].map { pf2!("dump", "-p", workload.pid, *_1).stdout }

    assert_match(/Deadlock: (left|right) \(tid \d+\) waits for (?!\1)(left|right) .*, which waits for \1/, text)
    assert_match(/^  popper \(tid \d+\): blocked\n  popper \(tid \d+\): blocked\n    /, text)
    assert_equal ["wanter"], one.scan(/^  (\w+) \(tid \d+\): /).flatten
    assert_match(/: blocked on monitor, held by keeper/, one)
    assert_match(/no thread matches 'nobody'/, pf2!("dump", "-p", workload.pid, "--thread", "nobody").stderr)
  end

  def test_a_deadlock_stays_one_across_the_agents_windows
    workload = start_workload("standing")
    agent = start_agent("-p", workload.pid, "--dir", tmp("windows"), "--period", "1s")
    wait_until("three windows") { recordings(tmp("windows")).size >= 3 }
    agent.stop
    last = Recording.new(recordings(tmp("windows"))[2])

    assert_includes advice(last).keys, "deadlock"
    assert_within 0.01, 4 * last.summary[:duration_s], last.process[:lock_wait_s]
    assert_equal(*%w[lock-wait lock-blame].map { last.sql("SELECT sum(weight) FROM weights WHERE metric = '#{_1}'") })
    assert_includes last.folded(metric: "wall", by: "wait").frames, "tcp 127.0.0.1:#{workload.next_report[:peer]}"
  end

  def test_locks_in_opposite_orders_are_no_deadlock
    require_root
    workload = start_workload("near_deadlock")
    recording = record_while("-p", workload.pid, "--tick-rate", 500) do
      8.times do
        assert_empty dump(workload)[:deadlocks]
      end
    end

    assert_predicate recording.process[:lock_wait_s], :positive?
    refute_includes advice(recording).keys, "deadlock"
  end

  %w[gem active_record].each do |pool|
    define_method "test_a_small_pool_of_#{pool}_is_named" do
      recording = record_attached(start_workload("pooled", 3, pool, flags: ["--enable-gems"]))
      waits = recording.ruby_stacks(metric: "wall", by: "wait").with("condition of a connection pool")

      assert_sampled 0.15, recording.truth[:wait], waits.total / 1e6, "the wait", grain: recording.tick_weight
      assert_match(/pool is too small.* 5 threads have waited.* Object#with_connection \(\S*pooled\.rb:\d+/,
                   advice(recording).fetch("pool")[:finding])
    end
  end

  private

  def advice(recording) = recording.process[:advice].to_h { [_1[:topic], _1] }

  def dump(workload)
    JSON.parse(pf2!("dump", "-p", workload.pid, "-f", "json").stdout, symbolize_names: true)[:processes].first
  end

  # The clock around `synchronize` also has the wait for the GVL, which a holder that computes makes long.
  def assert_lock(recording, lock)
    wait, blame = %w[lock-wait lock-blame].map { recording.ruby_stacks(metric: _1, by: "wait") }
    rest = recording.ruby_stacks(metric: "wall", by: "wait").with(/\A(gvl|run queue)\z/).with_leaf(/#synchronize\z/)
    chance = { grain: 2 * recording.tick_weight }

    assert_sampled 0.1, recording.truth[:wait], (wait.total + rest.total) / 1e6, "the wait", **chance
    assert_equal wait.total, wait.with(lock).total
    assert_in_delta wait.total, blame.total, blame.stacks.size + wait.stacks.size
    assert_blame recording, blame, wait.total / 1e6, **chance
  end

  def assert_blame(recording, blame, whole, **chance)
    share = recording.truth[:blame][:hold_long] / recording.truth[:blame].values.sum

    assert_sampled 0.06 / share, share * whole, blame.with("Turns.hold_long").total / 1e6, "the blame", whole:, **chance
    assert_match(/held most by (Turns\.pass|Workload\.spin) /, advice(recording).fetch("lock")[:finding])
  end

  def assert_standing(workload)
    require_root
    truth = workload.next_report
    process = dump(workload)
    names = process[:threads].to_h { [_1[:id], _1[:name]] }
    found = process[:threads].reject { _1[:main] }.to_h { [_1[:name], [_1[:waits_for], *names[_1[:holder_id]]]] }

    assert_equal({ "left" => %w[mutex right], "right" => %w[mutex left], "behind" => %w[mutex left],
                   "keeper" => ["sleep"], "wanter" => %w[monitor keeper], "popper" => ["queue"], "joiner" => ["join"],
                   "signalled" => ["condition"], "listener" => ["tcp listening on :#{truth[:listener]}"],
                   "caller" => ["tcp 127.0.0.1:#{truth[:peer]}"], "served" => ["tcp client of :#{truth[:peer]}"],
                   "filer" => ["file #{truth[:file]}"], "chooser" => ["other several descriptors"] }, found)
    assert_equal [%w[left right]], (process[:deadlocks].map { names.values_at(*_1).sort })
  end
end
