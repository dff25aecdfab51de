# frozen_string_literal: true

require "securerandom"
require "yaml"
require_relative "../e2e/support/packages"

class ManifestsTest < E2E::Test
  TOOLS = File.join(E2E::CACHE, "kubernetes")
  DEPLOY = File.join(E2E::ROOT, "deploy")

  def test_a_real_api_server_accepts_the_manifests_in_a_strict_dry_run
    start_api_server
    # A dry run makes no namespace, and a bare API server no service account.
    File.write(tmp("namespace.yaml"), YAML.load_stream(File.read("#{DEPLOY}/kubernetes/daemonset.yaml")).first.to_yaml)
    [["apply", "-f", tmp("namespace.yaml")], %w[create serviceaccount default]].each { assert_accepted kubectl(*_1) }

    Dir["#{DEPLOY}/kubernetes/*.yaml"].tap { assert_equal 2, _1.size }.each do |manifest|
      assert_accepted dry_run(manifest)
      File.write(tmp("wrong.yaml"), File.read(manifest).sub("readOnlyRootFilesystem", "readOnlyRootFileSystem"))

      assert_match(/unknown field|does not match|strict decoding/, dry_run(tmp("wrong.yaml")).stderr)
    end
    note_figure("server", kubectl("version").stdout[/Server.*/])
  end

  def test_compose_accepts_its_example
    assert_accepted execute(tool("docker-compose"), "-f", "#{DEPLOY}/compose.yaml", "config", "--quiet",
                            env: { "PF2_BPF_TOKEN" => "secret" })
  end

  def test_the_examples_name_this_release_and_only_variables_that_the_agent_reads
    manual = pf2!("agent", "--help").stdout
    Dir["#{DEPLOY}/{compose.yaml,kubernetes/*,systemd/*}"].map { File.read(_1) }.each do |text|
      text.scan(%r{localhost/pf2-bpf:(\S+)}) { assert_equal [E2E::Packages::VERSION], _1 }
      text.scan(/PF2_BPF_(\w+)/) do |(name)|
        assert_match(/--#{name.downcase.tr('_', '-')}\b|PF2_BPF_#{name}\b/, manual)
      end
    end
  end

  private

  def tool(name)
    shared(:tools) do
      File.directory?(TOOLS) ||
        execute!(require_command("micromamba"), "create", "--quiet", "--yes", "--prefix", TOOLS, "--override-channels",
                 "--channel", "conda-forge", *%w[kubernetes-client kubernetes-server etcd docker-compose])
    end
    "#{TOOLS}/bin/#{name}"
  end

  def assert_accepted(child) = assert_equal([0, ""], [child.status, child.stderr], child.describe)

  # In a network namespace of its own.
  def start_api_server
    require_root
    holder = start("unshare", "--net", "sh", "-c", "ip link set lo up && echo ready && exec sleep infinity")
    @inside = { prefix: ["nsenter", "--net=/proc/#{holder.tap { _1.wait_for(/ready/) }.pid}/ns/net"], chdir: tmp }
    @token = SecureRandom.hex
    File.write(tmp("tokens"), "#{@token},admin,1,system:masters\n")
    execute!("openssl", "genrsa", "-out", tmp("key"), 2048)
    start(tool("etcd"), "--data-dir=etcd", **@inside)
    start(tool("kube-apiserver"), *%w[--etcd-servers=http://127.0.0.1:2379 --cert-dir=. --bind-address=127.0.0.1
                                      --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
                                      --token-auth-file=tokens --service-account-key-file=key
                                      --service-account-signing-key-file=key --service-account-issuer=test], **@inside)
    wait_until("the API server", interval: 1) { kubectl("get", "namespace", "default").success? }
  end

  def kubectl(*arguments)
    execute(tool("kubectl"), "--server=https://127.0.0.1:6443", "--certificate-authority=apiserver.crt",
            "--token=#{@token}", "--cache-dir=cache", "--kubeconfig=/dev/null", *arguments, **@inside)
  end

  def dry_run(path) = kubectl("apply", "--dry-run=server", "--validate=strict", "-f", path)
end
