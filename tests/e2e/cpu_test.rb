# frozen_string_literal: true

require_relative "support/helper"

# CPU time goes to the method that used it. The truth is the thread's CPU clock.
class CpuTest < E2E::Test
  parallelize_me!

  test_each "each_method_has_its_true_share" do |ruby|
    assert_true_shares mix(ruby)
  end

  Rubies.all.flat_map(&:jits).uniq.each do |jit|
    test_each "each_method_has_its_true_share_under_#{jit}", Rubies.all.select { _1.jits.include?(jit) } do |ruby|
      assert_true_shares mix(ruby, jit)
    end
  end

  test_each "total_is_the_cpu_clocks_and_nothing_is_lost" do |ruby|
    recording = mix(ruby)

    assert_within 0.05, recording.truth.values.sum, recording.process[:cpu_s]
    assert_in_delta recording.process[:cpu_s], recording.folded.total / 1e6, 0.002
    assert_equal({ lost: 0, truncated: 0, unresolved: 0 }, recording.samples.slice(:lost, :truncated, :unresolved))
    assert_equal ruby.config("RUBY_PROGRAM_VERSION"), recording.process[:ruby]
  end

  def test_the_mean_rate_is_the_one_asked_for
    recording = record_attached(start_workload("spin", 3), "-F", 499)
    on_cpu = recording.sql("SELECT total(duration) / 1e9 AS s FROM span WHERE state IN (0, 1, 4)").first[:s]

    assert_sampled 0.05, on_cpu, recording.samples[:taken] / 499.0, "samples", grain: 1.0 / 499
  end

  test_each "c_and_kernel_time_counts_under_its_ruby_caller" do |ruby|
    stacks = mix(ruby).ruby_stacks

    { "Mix#long_c_call" => "Burn.locked", "Mix#gvl_free_call" => "Burn.unlocked", "Mix#system_calls" => "IO#sysread" }
      .each { |caller, leaf| assert_operator stacks.with(caller).share { _1.last == leaf }, :>, 0.9, stacks.to_s }
  end

  test_each "idle_thread_gets_no_cpu" do |ruby|
    recording = mix(ruby)

    assert_empty recording.ruby_stacks.with("Mix#idle")
    assert_equal 0, recording.thread("idler")[:cpu_s]
  end

  test_each "stacks_stay_whole_when_yjit_is_enabled_after_attaching", Rubies.since("3.3").select(&:yjit?) do |ruby|
    recording = record_attached(start_workload("late_yjit", ruby:), "-F", 997)
    stacks = recording.ruby_stacks

    assert_operator recording.truth[:compiled_bytes], :positive?
    assert_cpu 0.05, recording.truth[:cpu_s], recording, stacks.with_run("<main>", "Late#run")
    assert_operator stacks.share("Late#fibonacci"), :>, 0.9, stacks.to_s
    assert_empty stacks.with(/\A\[(unknown|truncated)/)
  end

  private

  def mix(ruby, *flags)
    shared(ruby, flags) { record_attached(start_workload("cpu_mix", ruby:, flags:, extensions: ["burn.c"]), "-F", 997) }
  end

  def assert_true_shares(recording)
    stacks = recording.ruby_stacks
    truth = recording.truth.except(:paused)
    whole = truth.values.sum
    truth.each do |method, seconds|
      assert_cpu_share 0.02, seconds / whole, stacks.share("Mix##{method}"), recording, method
    end
  end
end
