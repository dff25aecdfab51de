# frozen_string_literal: true

require_relative "../support/helper"
require_relative "../support/cgroups"

# A profiler that is throttled while it holds its target's mmap lock would stall the target for most of a 100 ms period.
class QuotaTest < E2E::Test
  include E2E::Cgroups

  def test_a_throttled_profiler_does_not_hold_up_its_target
    workload = start_workload("maps_memory")
    note_figure("longest stall alone, in seconds", workload.tell.next_report[:longest_s])
    recording = record_while("-p", workload.pid, "-F", 997) do |profiler|
      move(profiler, quota = cgroup_with_quota(1))
      workload.tell.next_report.merge(throttled: File.read("#{quota}/cpu.stat")[/nr_throttled (\d+)/, 1].to_i)
              .tap { move(profiler, File.dirname(quota)) }
    end
    note_figure("beside the profiler", recording.truth)

    assert_operator recording.truth[:throttled], :>, 10
    assert_operator recording.truth[:longest_s], :<, 0.02
  end
end
