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

  def test_the_gem_reaches_a_sidecar_through_a_shared_directory
    shared = E2E.directory("shared").tap { FileUtils.cp_r("#{E2E::ROOT}/gem/lib", _1) }
    FileUtils.chmod_R("a+rX", shared)
    app = start_app_container
    start_container(image_root, %w[pf2-bpf agent --socket /run/pf2-bpf/agent.sock],
                    beside: app, capabilities: LEAST_CAPABILITIES, binds: { shared => "/run/pf2-bpf" })
      .child.wait_for(/the gem can ask/, :stderr)
    script = "ENV['PF2_BPF_SOCKET'] = '/tmp/agent.sock'; def own = 2_000_000.times { _1 }; " \
             "Pf2::BPF.profile(out: $stdout, format: :folded, interval_ms: 1) { own }"
    client = start_container(debian_13_root, ["/usr/bin/ruby", "-I/tmp/lib", "-rpf2/bpf", "-e", script],
                             beside: app, uid: 1000, binds: { shared => "/tmp" }).child

    assert_equal 0, client.status, client.describe
    refute_empty Folded.parse(client.stdout).with("Object#own")
    refute_includes client.stdout, "Shop#"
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
