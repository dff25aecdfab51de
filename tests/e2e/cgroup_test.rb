# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/cgroups"

# --cgroup, --container, and a profiler that is itself under a quota.
class CgroupTest < E2E::Test
  include E2E::Cgroups

  parallelize_me!

  def busy(name, directory) = start_workload("busy", name, prefix: inside(directory))

  def cpu_of(child) = File.read("/proc/#{child.pid}/stat").rpartition(") ").last.split[11, 2].sum(&:to_i) / 100.0

  def let_run(seconds, *children)
    goals = children.to_h { [_1, cpu_of(_1) + seconds] }
    wait_until("the workloads to run") { goals.all? { |child, goal| cpu_of(child) >= goal } }
  end

  def methods_in(recording) = recording.ruby_stacks.frames.grep(/\ABusy\./).sort

  def test_only_the_chosen_of_two_siblings_is_profiled_with_a_late_mover
    below = busy("below", cgroup("chosen/below"))
    sibling, mover = %w[sibling mover].map { busy(_1, cgroup("other")) }
    recording = record_while("--cgroup", cgroup("chosen")) do
      let_run(0.3, below, sibling, mover)
      let_run(0.5, move(mover, cgroup("chosen")))
    end

    assert_equal %w[Busy.below Busy.mover], methods_in(recording)
    assert_equal({ below.pid => cgroup("chosen/below"), mover.pid => cgroup("chosen") },
                 recording.processes.to_h { [_1[:pid], unified_mount + _1[:cgroup]] })
    assert_equal 2, recording.folded(by: "cgroup").stacks.map(&:first).uniq.size
  end

  def test_a_process_that_leaves_is_profiled_no_more
    leaver = busy("leaver", cgroup("chosen"))
    before = cpu_of(leaver)
    recording = record_while("--cgroup", cgroup("chosen").delete_prefix(unified_mount)) do
      let_run(0.2, leaver)
      (cpu_of(move(leaver, cgroup("other"))) - before).tap { let_run(0.8, leaver) }
    end

    assert_includes 0.05..(recording.truth + 0.2), recording.process[:cpu_s]
  end

  def test_a_container_is_found_by_a_prefix_of_its_id
    id = SecureRandom.hex(32)
    pod = SecureRandom.uuid
    slice = "kubepods-pod#{pod.tr('-', '_')}.slice"
    workloads = [busy("contained", cgroup("#{slice}/crio-#{id}.scope")),
                 busy("monitor", cgroup("crio-conmon-#{id}.scope"))]
    recording = record_while("--container", id[0, 12]) { let_run(0.3, *workloads) }

    assert_equal %w[Busy.contained], methods_in(recording)
    assert_equal [id, pod, "crio-#{id}.scope"], recording.process.values_at(:container_id, :pod_uid, :systemd_unit)
  end
end
