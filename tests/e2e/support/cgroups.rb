# frozen_string_literal: true

require "securerandom"

module E2E
  # Cgroups below the test's own, which go when it ends.
  module Cgroups
    def mount_of(type, option = nil)
      File.readlines("/proc/mounts").map(&:split)
          .find { _1[2] == type && (!option || _1[3].split(",").include?(option)) }&.at(1)
    end

    def unified_mount = mount_of("cgroup2") || raise(Unavailable, "cgroup v2 is not mounted")

    # Makes a v2 cgroup, and returns its directory.
    def cgroup(name = "")
      require_root
      @cgroup_top ||= make_cgroup(unified_mount + File.read("/proc/self/cgroup")[/^0::(.*)/, 1])
      File.join(@cgroup_top, name).chomp("/").tap { FileUtils.mkdir_p(_1) }
    end

    # A cgroup, of v1 on a hybrid host, that may use `milliseconds` of CPU in each 100.
    def cgroup_with_quota(milliseconds)
      require_root
      if (mount = mount_of("cgroup", "cpu"))
        own = File.read("/proc/self/cgroup")[/^\d+:(?:\w+,)*cpu(?:,\w+)*:(.*)/, 1]
        make_cgroup(mount + own).tap { File.write("#{_1}/cpu.cfs_quota_us", milliseconds * 1000) }
      else
        make_cgroup(unified_mount).tap { File.write("#{_1}/cpu.max", "#{milliseconds * 1000} 100000") }
      end
    rescue Errno::ENOENT, Errno::EACCES => e
      raise Unavailable, "the cpu controller is not enabled: #{e.message}"
    end

    # The same for memory, with no swap.
    def cgroup_with_memory(bytes)
      require_root
      mount = mount_of("cgroup", "memory")
      own = File.read("/proc/self/cgroup")[/^\d+:memory:(.*)/, 1]
      limits = if mount
                 { "memory.limit_in_bytes" => bytes,
                   "memory.swappiness" => 0 }
               else
                 { "memory.max" => bytes, "memory.swap.max" => 0 }
               end
      made = make_cgroup(mount ? mount + own : unified_mount)
      made.tap { limits.each { |name, value| File.write("#{made}/#{name}", value) } }
    rescue Errno::ENOENT, Errno::EACCES => e
      raise Unavailable, "the memory controller is not enabled: #{e.message}"
    end

    def move(child, directory) = child.tap { File.write("#{directory}/cgroup.procs", child.pid) }

    # A `prefix:` that starts a command in a cgroup.
    def inside(directory) = ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', directory]

    def after_teardown
      super
      Array(@cgroups).flat_map { Dir["#{_1}/**/"] }.sort.reverse_each do |directory|
        E2E.wait_until("#{directory} to empty") { File.read("#{directory}/cgroup.procs").empty? }
        Dir.rmdir(directory)
      end
    end

    private

    def make_cgroup(parent)
      File.join(parent, "pf2-test-#{SecureRandom.hex(4)}").tap do |directory|
        Dir.mkdir(directory)
        (@cgroups ||= []) << directory
      end
    end
  end
end
