# frozen_string_literal: true

require_relative "support/containers"

class SidecarTest < E2E::Test
  include E2E::Containers

  parallelize_me!

  def test_three_capabilities_give_woven_stacks_of_the_other_container_and_nothing_outside
    start_workload("neighbour")
    out = E2E.directory("out")
    sidecar = start_container(image_root, %w[pf2-bpf -q -d 2 -F 499 -o /var/lib/pf2-bpf/out.pf2],
                              beside: start_app_container, capabilities: LEAST_CAPABILITIES,
                              binds: { out => "/var/lib/pf2-bpf" }).child

    assert_equal 0, sidecar.status, sidecar.describe
    recording = Recording.new("#{out}/out.pf2")

    assert_named_and_woven recording
    assert_equal 1, recording.process[:pid]
    refute_empty recording.folded(metric: "wall").with("Kernel#sleep")
    note_figure("what it said", sidecar.stderr)
  end

  def test_the_host_gets_the_same_by_container_id
    start_workload("neighbour")
    app = start_app_container
    pf2!("-q", "-d", 2, "-F", 499, "--container", app.id[0, 12], "-o", tmp("out.pf2"))
    recording = Recording.new(tmp("out.pf2"))

    assert_named_and_woven recording
    assert_equal app.pid, recording.process[:pid]
  end
end
