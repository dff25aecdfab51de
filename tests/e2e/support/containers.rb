# frozen_string_literal: true

require "securerandom"
require_relative "packages"

module E2E
  # Containers under runc, and what a profile of workloads/contained.rb must show.
  module Containers
    include Packages

    LEAST_CAPABILITIES = %w[BPF PERFMON SYS_PTRACE].freeze
    CONTAINER_DEFAULTS = { uid: 0, capabilities: [], binds: {}, env: [], cgroup: "libpod-" }.freeze
    Container = Struct.new(:id, :child, :pid)

    # Debian 13's stripped Ruby, as uid 1000 with no capability.
    def start_app_container
      binds = { public_copy(WORKLOADS) => "/tmp" }
      app = start_container(debian_13_root, %w[/usr/bin/ruby /tmp/contained.rb], uid: 1000, binds:)
      app.tap { _1.child.wait_for(/^ready$/) }
    end

    # The root is read-only and there is no network. `beside` is a container whose pid namespace it shares.
    def start_container(root, argv, beside: nil, **process)
      require_root
      id = SecureRandom.hex(32)
      bundle = E2E.directory("bundle")
      File.write("#{bundle}/config.json", JSON.generate(container_config(root, argv, id, beside, **process)))
      (@container_ids ||= []) << id
      child = start(*runc, "run", "--bundle", bundle, "--pid-file", "#{bundle}/pid", id)
      wait_until("the container") { File.size?("#{bundle}/pid") || (!child.alive? && flunk(child.describe)) }
      Container.new(id, child, Integer(File.read("#{bundle}/pid")))
    end

    def assert_named_and_woven(recording)
      process = recording.process
      inner = recording.folded.with("Shop#compare")

      assert_equal "3.3", process[:ruby][0, 3]
      assert_equal({ lost: 0, truncated: 0, unresolved: 0 }, recording.samples.slice(:lost, :truncated, :unresolved))
      refute_empty inner
      inner.stacks.each do |stack|
        assert_match(/Shop#checkout;Array#sort;(.*;)?\w*qsort\w*;.*block in Shop#checkout;Shop#compare/,
                     stack.join(";"))
      end
      note_figure("samples", recording.samples)
    end

    def before_teardown
      @container_ids&.reverse_each { execute(*runc, "delete", "--force", _1) }
      super
    end

    private

    def runc = [require_command("runc"), "--root", tmp("runc")]

    # A relative cgroupsPath lies below the tests' own cgroup.
    def container_config(root, argv, id, beside, **how)
      uid, capabilities, binds, env, cgroup = CONTAINER_DEFAULTS.merge(how).values
      capabilities = capabilities.map { "CAP_#{_1}" }
      namespaces = [{ type: "pid", path: beside && "/proc/#{beside.pid}/ns/pid" }.compact,
                    *%w[mount network ipc uts].map { { type: _1 } }]
      { ociVersion: "1.0.2", root: { path: root, readonly: true }, mounts: container_mounts(binds),
        process: { args: argv, cwd: "/", env: ["PATH=/usr/bin", *env], user: { uid:, gid: uid }, noNewPrivileges: true,
                   capabilities: %i[bounding effective permitted].to_h { [_1, capabilities] } },
        linux: { cgroupsPath: cgroup + id, namespaces:, readonlyPaths: ["/proc/sys"] } }
    end

    def container_mounts(binds)
      [{ destination: "/proc", type: "proc", source: "proc" }, { destination: "/dev", type: "tmpfs", source: "tmpfs" },
       { destination: "/sys", type: "sysfs", source: "sysfs", options: ["ro"] },
       *binds.map { |source, destination| { destination:, source:, type: "bind", options: ["bind"] } }]
    end
  end
end
