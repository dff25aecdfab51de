# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/agents"

# Estimated allocations by site. The truth is each site's own count: the product knows only the sums by slot size.
class AllocTest < E2E::Test
  include E2E::Agents

  parallelize_me!

  BUILDS = Rubies.named("conda-3.2", "stripped-3.4", "conda-4.0")
  UNKNOWN = "[unknown]"

  test_each "sites_of_a_strict_loop_get_their_own_and_one_that_allocates_nothing_none", Rubies.since("3.1") do |ruby|
    recording = record_attached(start_workload("allocations", ruby:), "--alloc")

    assert_equal({ instances: 3_000_000, nothing: 0 }, recording.truth.slice(:instances, :nothing))
    assert_sites [recording], recording.truth.except(:nothing), "Sites"
    assert_operator recording.ruby_stacks.share("Sites#nothing"), :>, 0.03
    assert_operator recording.ruby_stacks(metric: "alloc").share("Sites#nothing"), :<, 0.02
  end

  { every_size: "every_slot_size_is_covered", in_step: "a_loop_in_step_with_the_pages_is_shared_fairly",
    forks: "forks_are_sampled_from_their_start" }.each do |name, claim|
    test_each claim, BUILDS do |ruby|
      recording = record_case(start_workload("allocation_cases", ruby:), name)

      assert_sites [recording], recording.truth
    end

    test_each "#{claim}_under_the_agent", Rubies.named("conda-3.4") do |ruby|
      workload = start_workload("allocation_cases", ruby:)
      agent = start_agent("-p", workload.pid, "--dir", tmp, "--alloc")
      truth = workload.tell(name).next_report
      agent.stop

      assert_sites recordings(tmp).map { Recording.new(_1) }, truth
    end
  end

  def test_a_daemon_keeps_the_watchpoints_of_a_parent_that_has_ended
    workload = start_workload("allocation_cases")
    recording = record_while("-p", workload.pid, "--alloc") do
      workload.tell("daemon")
      wait_until("the daemon's report") { workload.reports.last }
    end
    workload.close_stdin

    assert_sites [recording], recording.truth
  end

  # The kernel's own count can be wrong after forks, so it must not be asked.
  def test_a_second_profiler_sees_that_the_watchpoints_are_in_use
    workload = start_workload("allocation_cases", ruby: Rubies["conda-3.4"])
    record_while("-p", workload.pid, "--alloc") do
      tracer = [require_command("strace"), "-f", "-e", "trace=perf_event_open", "-o", tmp("calls")]
      second = pf2!("-p", workload.pid, "--alloc", "-d", "0.1", "-o", tmp("second.pf2"), prefix: tracer)

      assert_match(/its hardware watchpoints are in use/, second.stderr)
    end

    assert_match(/PERF_TYPE_SOFTWARE/, File.read(tmp("calls")))
    refute_match(/PERF_TYPE_BREAKPOINT/, File.read(tmp("calls")))
  end

  test_each "objects_from_before_the_watchpoints_are_unknown", Rubies.named("debian-3.1", "conda-3.4") do |ruby|
    workload = start_workload("allocation_cases", ruby:).tap { _1.tell("endless").next_report }
    pf2!("-p", workload.pid, "--alloc", "-d", "1s", "-o", tmp("out.pf2"))
    stacks = whole_stacks(Recording.new(tmp("out.pf2")))

    assert_predicate stacks.with(UNKNOWN).total, :positive?
    assert_operator stacks.without(UNKNOWN).share("Cases#first"), :>, 0.99
  end

  # The watchpoints stay as they were, on or off. Either way the next site must not get the objects. Sites that meet in
  # one commit share its count by their samples, so each is kept to commits of its own.
  def test_objects_made_while_the_profiler_is_stopped_go_to_no_other_site
    workload = start_workload("allocation_cases")
    recording = record_while("-p", workload.pid, "--alloc") do |profiler, path|
      workload.tell("only_second").next_report
      await_commits(path)
      profiler.signal("STOP")
      3.times { workload.tell("only_first").next_report }
      sleep 0.3
      profiler.signal("CONT")
      await_commits(path)
      workload.tell("only_second").next_report
    end
    stacks = whole_stacks(recording)

    assert_operator stacks.with("Cases#second").total, :<, 6_000_000 * 1.15
    assert_operator stacks.with(/\ACases#first|\A\[unknown/).total, :>, 9_000_000 * 0.85
  end

  test_each "failed_sampling_reads_as_unknown_with_its_reason", Rubies.named("conda-2.7") do |ruby|
    recording = record_attached(start_workload("collects", ruby:), "--alloc")

    assert_equal [UNKNOWN], whole_stacks(recording).frames
    assert_within 0.01, recording.truth[:allocated], whole_stacks(recording).total
    assert_match(/needs Ruby 3\.1/, recording.process.dig(:unavailable, :alloc))
  end

  def test_threads_that_start_after_the_attach_are_sampled_in_every_process
    workloads = Array.new(2) { start_workload("allocations", "thread") }
    recording = record_while("-p", workloads.map(&:pid).join(","), "--alloc") do
      workloads.map { _1.tell.next_report }.last
    end

    workloads.each do |workload|
      stacks = recording.ruby_stacks(metric: "alloc", pid: workload.pid)

      assert_sampled 0.15, recording.truth.values.sum, stacks.with("Sites#run").total, "objects",
                     grain: recording.grain("alloc"), whole: stacks.total
    end
  end

  private

  # Until all that has happened so far is in the recording.
  def await_commits(path)
    now = Time.now.to_f
    query = "SELECT (unix_start + duration) / 1e9 AS at FROM recording"
    wait_until("a commit", interval: 0.2) { File.exist?(path) && Recording.new(path).sql(query).first[:at] > now }
  end

  def record_case(workload, name) = record_while("-p", workload.pid, "--alloc") { workload.tell(name).next_report }

  # Checks that they sum to Ruby's counter.
  def whole_stacks(recording)
    recording.ruby_stacks(metric: "alloc").tap do |stacks|
      assert_equal recording.processes.sum { _1[:allocated_objects] }, stacks.total
    end
  end

  def assert_sites(recordings, truth, owner = "Cases")
    recordings = recordings.select { _1.sql("SELECT 1 FROM sample WHERE kind = 2 LIMIT 1").any? }
    stacks = recordings.map { whole_stacks(_1) }
    all = Recording.new(recordings.map(&:path))
    truth.each do |site, objects|
      frame = "#{owner}##{site}"

      assert_sampled 0.15, objects, stacks.sum { _1.with(frame).total }, site,
                     grain: all.grain("alloc", frame:), whole: stacks.sum(&:total)
    end
  end
end
