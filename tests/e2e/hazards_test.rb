# frozen_string_literal: true

require_relative "support/gem"

# What the profiler does on a kernel with a known bug. This one only goes by such a kernel's name.
class HazardsTest < E2E::Test
  include E2E::WithGem

  parallelize_me!

  RUBY = Rubies.own
  REFUSAL = /6\.1\.0-9-amd64 .* lock up the machine\s+Upgrade to .* 6\.1\.36 or later.*--unsafe-kernel/m

  def setup = require_root

  def test_every_command_that_records_refuses_a_kernel_that_locks_up
    target = ["-p", start_workload("spin", ruby: RUBY).pid]
    [["record", "-o", tmp("out.pf2"), "--", "touch", tmp("ran")], ["top", *target], ["dump", *target],
     ["serve", *target], ["agent", "--dir", tmp("windows"), *target], ["agent", "--socket", tmp("socket")]]
      .each do |arguments|
      run = pf2(*arguments, env: locking_up)

      assert_equal 1, run.status, run.describe
      assert_match REFUSAL, run.stderr
    end
    assert_empty Dir.children(tmp)
  end

  def test_unsafe_kernel_records_with_one_warning
    workload = start_workload("spin", 0.2, ruby: RUBY)
    recording = record_attached(workload, "--unsafe-kernel", env: locking_up)

    refute_empty recording.ruby_stacks.with("Spinner#work")
    assert_equal 1, recording.profiler.stderr.scan("lock up the machine").size
  end

  def test_dump_takes_the_option_too
    pid = start_workload("spin", ruby: RUBY).pid

    assert_match(/Workload\.wait/, pf2!("dump", "-p", pid, "--unsafe-kernel", env: locking_up).stdout)
  end

  def test_the_gem_is_refused_unless_the_program_or_the_agent_is_told_to_go_on
    told = locking_up.merge("PF2_BPF_UNSAFE_KERNEL" => "1")

    assert_match REFUSAL, with_gem(locking_up).stderr
    [with_gem(told), with_gem({ "PF2_BPF_SOCKET" => start_socket_agent(env: told) })].each do |client|
      assert_predicate client, :success?, client.describe
    end
  end

  def test_doctor_says_the_same
    refused, forced = [[], ["--unsafe-kernel"]].map { doctor(*_1, env: locking_up) }

    assert_equal [false, true], [refused, forced].map { _1[:can_record] }
    assert_match REFUSAL, refused.dig(:host, :kernel).values_at(:detail, :cure).join(" ")
    assert_match(/lock up/, forced.dig(:host, :kernel, :detail))
  end

  def test_uprobes_are_left_off_unless_asked_for
    env = posing_as("6.1.0-28-amd64", "#1 SMP Debian 6.1.119-1 (2024-11-22)")
    default, asked = [[], %w[--probes always]].map do |options|
      record_attached(start_workload("everything", ruby: Rubies["debian-3.1"]), *options, env:)
    end

    assert_equal %w[sampled probes], [default, asked].map { _1.process(_1.truth[:pid])[:gc_method] }
    assert_match(/no uprobes, since .* panic .*\n.*6\.1\.131/, default.profiler.stderr)
    assert_match(/Probes were left off/, default.report)
    assert_match(/warning: .* panic/, asked.profiler.stderr)
    assert_same false, doctor(env:).dig(:host, :uprobes, :ok)
  end

  def test_kernel_frames_are_left_out_unless_the_kernel_is_declared_safe
    env = posing_as("6.12.46-66.121.amzn2023.aarch64", "#1 SMP", "aarch64")
    default, forced = [[], ["--unsafe-kernel"]].map do |options|
      record_attached(start_workload("spin", 0.2, ruby: RUBY), *options, env:)
    end

    assert_equal [false, true], [default, forced].map { _1.folded(metric: "wall").frames.any?(/_\[k\]\z/) }
    assert_match(/no kernel frames, since .* unwinder/, default.profiler.stderr)
    assert_same false, doctor(env:).dig(:host, :kernel_frames, :ok)
  end

  private

  def posing_as(release, version, machine = "x86_64")
    skip "no library can be preloaded into a static program" unless dynamic?
    { "LD_PRELOAD" => RUBY.extension("other_uname.c"), "UNAME_RELEASE" => release, "UNAME_VERSION" => version,
      "UNAME_MACHINE" => machine }
  end

  def dynamic? = execute!("readelf", "--program-headers", E2E::PROGRAM).stdout.include?("INTERP")

  def locking_up = posing_as("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)")

  def with_gem(env)
    script = "Pf2::BPF.profile(out: ARGV[0]) { sleep 0.1 }"
    env = { "PF2_BPF_SOCKET" => tmp("none"), "PF2_BPF_PROGRAM" => E2E::PROGRAM }.merge(env)
    execute(RUBY.path, "--disable-gems", *gem_flags, "-e", script, tmp("out.pf2"), env:)
  end

  def doctor(*arguments, **how)
    JSON.parse(pf2("doctor", "-f", "json", *arguments, within: pid_namespace, **how).stdout, symbolize_names: true)
  end
end
