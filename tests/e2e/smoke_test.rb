# frozen_string_literal: true

require "etc"
require_relative "support/helper"
require_relative "support/client"

# A little of everything in one recording, with every BPF program loaded. kernels_test.rb runs this on other kernels,
# under emulation, so it asks what is there and not how much.
class SmokeTest < E2E::Test
  parallelize_me!

  # A tenth of the kernel's limit, and about half a second of every start.
  MOST_INSTRUCTIONS = 100_000

  def test_every_program_passes_the_verifier_with_room_to_spare
    verified = recording.profiler.stderr.scan(/verified \S+: \d+ instructions/)
    verified.each { note_figure "verifier", _1 }

    refute_empty verified
    assert_empty(verified.select { _1[/: (\d+)/, 1].to_i > MOST_INSTRUCTIONS })
  end

  def test_cpu_stacks_go_from_ruby_through_c_to_the_kernel
    stacks = recording.folded.with_run("block in Everything#read", "IO#sysread")

    refute_empty stacks.with(/\A(__libc_|__GI___libc_)?read\z/).with_leaf(/_\[k\]\z/), recording.folded.to_s
    assert_operator recording.samples[:native_incomplete], :<, 0.1 * recording.samples[:taken]
    assert_equal({ lost: 0, truncated: 0 }, recording.samples.slice(:lost, :truncated))
  end

  def test_forked_child_is_named
    refute_empty recording.ruby_stacks(pid: recording.truth[:child]).with("Everything#in_child")
  end

  def test_wall_time_and_the_gvl
    refute_empty recording.ruby_stacks(metric: "wall").with_run("block in Everything#doze", "Kernel#sleep")
    refute_empty recording.ruby_stacks(metric: "gvl-wait").with("Everything#doze")
    refute_empty recording.ruby_stacks(metric: "gvl-blame").with("Everything#hog")
  end

  def test_gc_is_counted_and_marked_by_probes
    raise E2E::Unavailable, "only Debian 12's own Ruby has probes for its GC" unless Rubies.own.usdt?

    process = recording.process(recording.truth[:pid])

    assert_equal recording.truth[:collections], process[:gc].values_at(:minor, :major).sum
    assert_equal "probes", process[:gc_method]
  end

  def test_allocations
    refute_empty recording.ruby_stacks(metric: "alloc").with("Everything#allocate")
  end

  def test_requests_are_counted_and_a_dump_finds_one_that_is_under_way
    workload = start_workload("served", "own", "tcp", ruby: Rubies.own)
    client = E2E::Client.new(workload.next_report[:address])
    assert_two_lists record_while("-p", workload.pid) { client.run([%w[list /list/1]] * 2) }.summary
    client.connect.then { (@open = _1).write("GET /asleep/1 HTTP/1.1\r\n\r\n") }
    workload.next_report

    assert_match(/blocked +endpoint=pages#asleep$/, pf2!("dump", "-p", workload.pid).stdout)
  end

  private

  # A realtime kernel may preempt a hook, and passes over its other runs on that CPU meanwhile. There is then no count.
  def assert_two_lists(summary)
    row, = summary[:endpoints]
    trips = row.dig(:peers, 0, :round_trips)
    note_figure "skipped hooks", skipped = summary.dig(:losses, :socket_events)
    is_exact = skipped.zero? || !Etc.uname[:version].include?("PREEMPT_RT")

    assert_equal ["admin/orders#index", is_exact ? 2 : nil], row.values_at(:name, :count)
    assert_includes is_exact ? [40] : 1..40, trips
  end

  def recording
    shared(:recording) do
      record_attached(start_workload("everything", ruby: Rubies.own), "--probes", "always", "--alloc")
    end
  end
end
