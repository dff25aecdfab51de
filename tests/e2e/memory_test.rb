# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/agents"
require_relative "support/cgroups"

# What a recording says of memory: sizes over time, retained objects, bytes, and page faults.
class MemoryTest < E2E::Test
  include E2E::Agents
  include E2E::Cgroups

  parallelize_me!

  BUILDS = Rubies.named("debian-3.1", "conda-3.2", "debian-3.3", "stripped-3.4", "stripped-4.0")
  ENDS = Rubies.named("debian-3.1", "stripped-4.0")

  { small: BUILDS, middling: Rubies.named("stripped-3.4"),
    large: Rubies.named("conda-3.2", "stripped-4.0") }.each do |size, rubies|
    test_each "retained_objects_that_are_#{size}_go_to_the_sites_that_keep_them", rubies do |ruby|
      recording = record_case(size, "--retained", ruby:)
      objects, bytes = %w[retained retained-bytes].map { recording.ruby_stacks(metric: _1) }

      %i[keep_much keep_little].each do |site|
        assert_sampled 0.2, recording.truth[site], objects.with("Sites.#{site}").total, site,
                       grain: recording.grain("retained")
      end
      assert_operator objects.share("Sites.drop"), :<, 0.01
      assert_within 0.01, recording.truth[:each],
                    bytes.with("Sites.keep_much").total.fdiv(objects.with("Sites.keep_much").total), "bytes"
      classes = recording.folded(metric: "retained", by: "class")

      assert_operator classes.share("class=#{size == :small ? 'Ticket' : 'Array'}"), :>, 0.95
    end
  end

  test_each "a_few_huge_strings_show_in_bytes", BUILDS do |ruby|
    recording = record_case(:huge, "--alloc", ruby:)
    bytes = recording.ruby_stacks(metric: "alloc-bytes")

    assert_within 0.05, recording.truth, bytes.with("Sites.huge").total, "huge"
    assert_within 0.05, 40 * 50_000 * 40, bytes.with("Sites.drop").total, "small"
    assert_operator recording.ruby_stacks(metric: "alloc").share("Sites.huge"), :<, 0.02
  end

  test_each "page_faults_go_to_their_sites_with_native_frames", ENDS do |ruby|
    recording = record_case(:faults, "--faults", ruby:)

    recording.truth.each do |site, faults|
      assert_sampled 0.05, faults, recording.ruby_stacks(metric: "faults").with("Sites.#{site}").total, site, grain: 61
    end
    refute_equal recording.ruby_stacks(metric: "faults").to_s, recording.folded(metric: "faults").to_s
  end

  test_each "every_recording_has_the_sizes_and_names_steady_growth", ENDS + Rubies.named("conda-2.7") do |ruby|
    recording = record_case(:leak, ruby:)
    first, last = recording.truth
    memory, advice, pid = recording.process.values_at(:memory, :advice, :pid)

    { rss_start_bytes: first[:rss], rss_end_bytes: last[:rss], rss_max_bytes: last[:rss],
      live_objects_end: last[:live] }
      .each do |key, truth|
      assert_within 0.05, truth, memory[key], key
    end
    assert_includes advice.find { _1[:topic] == "heap" }[:finding], "pf2-bpf heap -p #{pid} -d 30s"
    assert_match(/Memory +RSS [\d.]+ MB to [\d.]+ MB; live objects/, recording.report)
  end

  def test_levels_are_not_summed_over_an_agents_windows
    workload = start_workload("retaining")
    agent = start_agent("-p", workload.pid, "--dir", tmp, "--retained")
    truth = workload.tell("small").next_report
    await_windows(agent, 3)
    agent.stop
    all, last = [recordings(tmp), recordings(tmp).last].map { Recording.new(_1) }

    assert_equal(*[last, all].map { _1.process.values_at(:retained_objects, :retained_bytes) })
    assert_equal(*[last, all].map { _1.process.dig(:memory, :rss_end_bytes) })
    assert_sampled 0.2, truth[:keep_much], all.ruby_stacks(metric: "retained").with("Sites.keep_much").total, "kept",
                   grain: last.grain("retained")
  end

  def test_the_oom_killer_is_named_and_another_kill_is_not
    workloads = Array.new(2) { start_workload("retaining") }
    move(workloads.first, cgroup_with_memory(40_000_000))
    recording = record_while("-p", workloads.map(&:pid).join(",")) do
      workloads.first.tell("endless").wait
      workloads.last.stop("KILL")
    end
    killed, other = workloads.map { recording.process(_1.pid) }

    assert_equal([true, false], [killed, other].map { _1[:memory][:oom_killed] })
    assert_match(/The OOM killer ended process #{killed[:pid]}/, recording.report)
  end

  private

  def record_case(name, *options, ruby:)
    workload = start_workload("retaining", ruby:)
    record_while("-p", workload.pid, *options) { workload.tell(name).next_report }
  end
end
