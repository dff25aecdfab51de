# frozen_string_literal: true

require_relative "support/helper"

# Debian's kernels, in QEMU.
class KernelsTest < E2E::Test
  parallelize_me!

  VM_SECONDS = 600

  %w[6.1 6.1-rt 6.12].each do |kernel|
    define_method "test_smoke_tests_pass_on_linux_#{kernel.tr('.-', '__')}" do
      guest = in_vm(kernel, "env", "PF2_FIGURES=1", "PF2_PATIENCE=#{VM_SECONDS}", "MT_CPU=1",
                    "PF2_BPF=#{E2E::PROGRAM}", "ruby", File.join(__dir__, "support/run.rb"), "smoke")
      puts ["", *guest.stderr.scan(/verified .*/).map { "Linux #{kernel}: #{_1}" }].join("\n")

      assert_predicate guest, :success?, guest.stdout + guest.stderr
      assert_match(/^[1-9]\d* runs, .* 0 failures, 0 errors, #{Rubies.own.usdt? ? 0 : 1} skips/, guest.stdout)
    end
  end

  def test_linux_5_10_is_refused_by_name
    guest = in_vm("5.10", E2E::PROGRAM, "record", "-d", 1, "-o", "/tmp/out.pf2")

    assert_equal 1, guest.status, guest.describe
    assert_match(/5\.10.* lacks the BPF helper bpf_loop\n.*6\.1/, guest.stderr)
  end

  def test_selinux_and_lockdown_are_each_named
    require_command("secilc")
    guest = in_vm("6.1", "bash", File.join(E2E::WORKLOADS, "forbidding.sh"), E2E::PROGRAM, boot: "security=selinux")
    said = guest.stdout.split(/^== /).drop(1).to_h { _1.split("\n", 2) }

    assert_match(/SELinux denies BPF .* context is user_u:role_r:any_t.*spc_t.*status 1/m, said["bpf"], guest.describe)
    assert_match(/SELinux denies perf events .*status 1/m, said["perf_event"])
    assert_match(/^status 0/, said["integrity"])
    assert_match(/locked down in confidentiality mode.*lockdown=integrity.*status 1/m, said["confidentiality"])
    assert_equal %w[bpf perf_event], said.select { |_, text| text.include?("SELinux") }.keys
  end

  private

  # The checkout is the guest's working directory, so that it is there even if it is under /tmp.
  def in_vm(kernel, *command, boot: "")
    require_root
    require_command("qemu-system-x86_64", package: "qemu-system-x86")
    env = { "VM_TIMEOUT" => VM_SECONDS.to_s, "VM_NICE" => "0", "VM_APPEND" => boot }
    start(File.join(E2E::ROOT, "scripts/vm-run"), kernel, "--", *command, env:, chdir: E2E::ROOT)
      .wait(timeout: 2 * VM_SECONDS)
  end
end
