# frozen_string_literal: true

require_relative "../e2e/support/packages"

class DebianTest < E2E::Test
  include E2E::Packages

  CLEAN = File.join(E2E::CACHE, "clean-bookworm")
  ENTER = 'mount -t proc none "$0/proc" && mount -t sysfs -o ro none "$0/sys" && exec chroot "$0" "$@"'

  def test_the_deb_installs_in_a_clean_root_profiles_and_purges
    root = root_with_deb

    assert_equal "pf2-bpf #{VERSION}\n", inside(root, "pf2-bpf", "--version").stdout
    assert_empty Dir["#{root}/etc/systemd/**/pf2-bpf*"]
    assert_empty inside(root, "dpkg", "--verify", "pf2-bpf").stdout
    install(root, "ruby")
    inside(root, "pf2-bpf", "-o", "/tmp/out.pf2", "--", "ruby", "-e", "def busy = 30_000_000.times { _1 }; busy")
    stacks = Folded.parse(inside(root, "pf2-bpf", "report", "-f", "folded", "/tmp/out.pf2").stdout)
    note_figure("share of Object#busy", stacks.share("Object#busy"))

    assert_operator stacks.share("Object#busy"), :>, 0.8
    inside(root, "dpkg", "--purge", "pf2-bpf")

    assert_empty Dir["#{root}/{etc,usr,var}/**/*pf2-bpf*"]
  end

  # Under Debian 12's own kernel, and so with kernel.perf_event_paranoid=3.
  def test_the_unit_runs_under_systemd_and_serves_the_gem
    root = root_with_deb
    install(root, "ruby", "systemd")
    FileUtils.cp_r([File.join(__dir__, "unit/."), File.join(E2E::ROOT, "gem/lib")], "#{root}/opt")
    FileUtils.cp(File.join(E2E::WORKLOADS, "contained.rb"), "#{root}/opt")
    File.write("#{root}/etc/default/pf2-bpf", "PF2_BPF_SOCKET=/run/pf2-bpf/agent.sock\n", mode: "a")
    vm = start("#{E2E::ROOT}/scripts/vm-run", "6.1", "--", "/opt/boot", chdir: tmp,
                                                                        env: { "VM_ROOT" => root, "VM_MEM" => "2048" })

    assert_equal 0, vm.wait(timeout: 900).status, "#{vm.describe}#{File.read(tmp('log'))}"
    note_figure("log", File.read(tmp("log")))
    refute_empty Folded.parse(File.read(tmp("agent.folded"))).with("Shop#compare")
    refute_empty Folded.parse(File.read(tmp("gem.folded"))).with("Object#busy")
  end

  private

  def root_with_deb
    require_root
    bootstrap unless File.directory?(CLEAN)
    root = E2E.directory("root")
    execute!("cp", "-a", "#{CLEAN}/.", root)
    FileUtils.cp(built_deb, "#{root}/tmp/pf2-bpf.deb")
    inside(root, "apt-get", "-qq", "update")
    root.tap { install(_1, "/tmp/pf2-bpf.deb") }
  end

  def bootstrap
    mirror = execute!("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").stdout.split.first
    child = start(require_command("debootstrap"), "--variant=minbase", "bookworm", "#{CLEAN}.new", mirror)

    assert_predicate child.wait(timeout: 900), :success?, child.describe
    File.rename("#{CLEAN}.new", CLEAN)
  end

  def install(root, *packages) = inside(root, "apt-get", "-qq", "-y", "--no-install-recommends", "install", *packages)

  def inside(root, *argv)
    execute!("unshare", "--mount", "--pid", "--fork", "sh", "-c", ENTER, root, *argv,
             env: { "PATH" => "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND" => "noninteractive", "LANG" => "C.UTF-8" })
  end
end
