# frozen_string_literal: true

require_relative "../e2e/support/containers"

class ImageTest < E2E::Test
  include E2E::Containers

  IMAGE = "localhost/pf2-bpf:test"

  def setup
    require_root
    # Podman's mounts stay in a namespace that ends with the test.
    holder = start("unshare", "--mount", "sh", "-c", "echo ready && exec sleep infinity").tap { _1.wait_for(/ready/) }
    @podman = ["nsenter", "--mount=/proc/#{holder.pid}/ns/mnt", "--wd=#{E2E::ROOT}", require_command("podman"),
               "--root=#{tmp('store')}", "--runroot=#{@run = Dir.mktmpdir}", "--tmpdir=#{tmp('tmp')}",
               "--storage-driver=vfs", "--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"]
    @cgroup = "pf2-test-#{Process.pid}"
  end

  def teardown
    execute!(*@podman, "rm", "--all", "--force", "--time=0")
    Dir["/sys/fs/cgroup/**/#{@cgroup}"].each { Dir.rmdir(_1) }
    FileUtils.rm_rf(@run)
  end

  def test_the_image_under_podman_profiles_its_neighbour_and_the_host_finds_that_by_id
    make("image", "IMAGE=#{IMAGE}", "IMAGE_BUILDER=BUILDAH_ISOLATION=chroot #{@podman.join(' ')}")
    note_figure("image", execute!(*@podman, "images", "--format={{.Size}}", IMAGE).stdout)
    id = podman_run("--detach", "--user=1000", "--volume=#{public_copy(E2E::WORKLOADS)}:/tmp", "--read-only",
                    "--rootfs", debian_13_root, "/usr/bin/ruby", "/tmp/contained.rb").stdout.strip
    wait_until("the app", interval: 0.5) { execute!(*@podman, "logs", id).stdout.include?("ready") }

    out = E2E.directory("out")
    sidecar = podman_run("--rm", "--pid=container:#{id}", "--read-only", "--read-only-tmpfs=false", "--cap-drop=ALL",
                         "--cap-add=#{LEAST_CAPABILITIES.join(',')}", "--security-opt=seccomp=unconfined",
                         "--volume=#{out}:/var/lib/pf2-bpf", IMAGE, *%w[-q -d 3 -F 499 -o sidecar.pf2])
    note_figure("what it said", sidecar.stderr)
    pf2!("-q", "-d", 3, "-F", 499, "--container", id[0, 12], "-o", "#{out}/host.pf2")

    %w[sidecar host].each { assert_named_and_woven Recording.new("#{out}/#{_1}.pf2") }
  end

  private

  def podman_run(*arguments)
    execute!(*@podman, "run", *%w[--network=none --ulimit=nofile=1024:1024 --ulimit=nproc=4096:4096],
             "--cgroups=no-conmon", "--cgroup-parent=#{@cgroup}", *arguments)
  end
end
