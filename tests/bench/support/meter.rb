# frozen_string_literal: true

require "json"
require "open3"

module Bench
  # What the kernel counts of a process: CPU time, memory, and the runs of its BPF programs.
  class Meter
    BPF_SYSTEM_CALL = { "x86_64" => 321, "aarch64" => 280 }.freeze
    BPF_ENABLE_STATS = 32
    RUN_TIME = [0].pack("L").freeze # its argument
    # Iterators run in the profiler's own threads, so their time is part of its CPU time.
    PROGRAM_KINDS = { "perf_event" => :timer, "kprobe" => :probe, "tracing" => :tracepoint,
                      "raw_tracepoint" => :hook }.freeze
    ITERATORS = %w[on_tick identify].freeze

    # They stay on while the descriptor that this returns is open, which is until this process ends.
    def self.enable_bpf_statistics
      syscall(BPF_SYSTEM_CALL.fetch(Etc.uname[:machine]), BPF_ENABLE_STATS, [RUN_TIME].pack("P").unpack1("J"), 4)
    end

    def initialize(pid)
      @pid = pid
    end

    # With that of the children that it has waited for. The clock's id is as clock_getcpuclockid makes it.
    def cpu
      ticks = File.binread("/proc/#{@pid}/stat").rpartition(") ").last.split[13, 2]
      Process.clock_gettime((~@pid << 3) | 2) + (ticks.sum(&:to_f) / Etc.sysconf(Etc::SC_CLK_TCK))
    end

    # CPU time, and the runs and seconds of each kind of program: cpu, timer_runs, timer_time, probe_runs, ...
    def counters
      descriptors("prog").uniq { _1[:prog_id] }.each_with_object(Hash.new(0).update(cpu:)) do |program, sums|
        kind = kind_of(program[:prog_id])
        sums[:"#{kind}_runs"] += program[:run_cnt]
        sums[:"#{kind}_time"] += program[:run_time_ns] / 1e9
      end
    end

    # The CPU time that the threads of each name use while the block runs.
    def during(*names, &)
      during_of(*names.map { |name| threads.select { File.read("#{_1}/comm").start_with?(name) } }, &)
    end

    # The same for groups of `threads`.
    def during_of(*groups)
      before = groups.map { cpu_of(_1) }
      yield
      groups.zip(before).map { |group, earlier| cpu_of(group) - earlier }
    end

    def threads = Dir["/proc/#{@pid}/task/*"]

    # Resident memory and BPF maps. A map that is also mapped counts once.
    def megabytes
      mappings = File.binread("/proc/#{@pid}/smaps").split(/^(?=\h+-\h+ )/).grep_v(/anon_inode:bpf-map/)
      resident = mappings.sum { _1[/^Rss:\s*(\d+)/, 1].to_i * 1024 }
      (resident + descriptors("map").uniq { _1[:map_id] }.sum { _1[:memlock] }) / 1e6
    end

    private

    def cpu_of(threads) = threads.sum { File.read("#{_1}/schedstat").to_i / 1e9 }

    def descriptors(type)
      Dir["/proc/#{@pid}/fdinfo/*"].filter_map do |path|
        text = File.read(path)
        text.scan(/^(\w+):\s*(\d+)$/).to_h { |key, value| [key.to_sym, value.to_i] } if text.include?("\n#{type}_type:")
      rescue Errno::ENOENT
        nil
      end
    end

    # The programs of probes are loaded late.
    def kind_of(id) = (@kinds&.key?(id) ? @kinds : @kinds = kinds)[id]

    def kinds
      JSON.parse(Open3.capture2(E2E.which("bpftool"), "--json", "prog", "show").first).to_h do |program|
        [program["id"], ITERATORS.include?(program["name"]) ? :iterator : PROGRAM_KINDS[program["type"]]]
      end
    end
  end
end
