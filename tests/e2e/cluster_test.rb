# frozen_string_literal: true

require_relative "support/agents"
require_relative "support/containers"

# Containers as a kubelet sets them up, and the names under which their profiles arrive.
class ClusterTest < E2E::Test
  include E2E::Agents
  include E2E::Containers

  SECRET = "not-for-the-profile"

  def test_two_pods_reach_pyroscope_as_two_services_of_the_node
    pods = [start_pod("web-7d9f8b6c5-x2x4z", "shop", "OTEL_SERVICE_NAME=storefront"), start_pod("mailer-0", "post")]
    server = serve(E2E::PyroscopeMock.new)
    agent = start_agent("-p", pods.map(&:pid).join(","), "--dir", tmp("kept"), "-F", 199,
                        env: { "PF2_BPF_PYROSCOPE" => server.url, "PF2_BPF_NODE" => "node-7" })
    await_windows(agent)
    agent.stop
    names = server.series("wall").map { _1.labels.to_h.values_at("service_name", "pod", "namespace", "hostname") }

    assert_equal [%w[mailer mailer-0 post node-7], %w[storefront web-7d9f8b6c5-x2x4z shop node-7]], names.uniq.sort
    recordings(tmp("kept")).each { refute_includes File.binread(_1), SECRET }
  end

  test_each "the_service_is_found_after_a_title_has_overwritten_the_environment" do |ruby|
    env = { "OTEL_SERVICE_NAME" => "storefront", "PASSWORD" => SECRET }
    workload = start_workload("long_title", ruby:, env:)

    refute_match(/storefront/, File.binread("/proc/#{workload.pid}/environ"))
    recording = record_attached(workload)

    assert_equal "storefront", recording.process[:service]
    refute_includes File.binread(recording.path), SECRET
  end

  private

  def start_pod(name, namespace, *env)
    files = E2E.directory("etc")
    File.write("#{files}/hostname", "#{name}\n")
    File.write("#{files}/resolv.conf",
               "search #{namespace}.svc.cluster.local svc.cluster.local\nnameserver 127.0.0.1\n")
    FileUtils.chmod_R("a+rX", files)
    cgroup = "kubepods-besteffort-pod#{SecureRandom.uuid.tr('-', '_')}.slice:cri-containerd:"
    binds = { public_copy(E2E::WORKLOADS) => "/tmp", files => "/etc" }
    env << "PASSWORD=#{SECRET}"
    pod = start_container(debian_13_root, %w[/usr/bin/ruby /tmp/contained.rb], cgroup:, env:, binds:)
    pod.tap { _1.child.wait_for(/^ready$/) }
  end
end
