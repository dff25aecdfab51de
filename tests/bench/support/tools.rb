# frozen_string_literal: true

module Bench
  # What a tool cost during a window, in seconds. `own` is its CPU time and `taken` what it took from others;
  # `rate` is the samples that it delivered a second. A block's value during the window is `observed`.
  Cost = Struct.new(:seconds, :target_cpu, :own, :taken, :bpf, :rate, :megabytes, :observed, :recording, :startup,
                    :cpu_before, :cpu_after, keyword_init: true) do
    def whole = own + taken

    def samples = rate * seconds

    def bpf_time = bpf.values_at(:timer_time, :probe_time, :tracepoint_time, :hook_time).sum
  end

  # Profilers that attach from outside. Each method runs one for a window, after it has settled, and returns a Cost.
  # The window lasts as long as the block takes, or else SECONDS.
  module Tools
    PEERS = File.join(E2E::CACHE, "peers")
    RELEASED = ENV.fetch("PF2_RELEASED")
    RBSPY = File.join(PEERS, "rbspy/bin/rbspy")

    # Seconds that a tool runs before its window. Start-up and the loading of symbols are paid once.
    def settling = 6

    def no_tool(pids, &) = Cost.new(own: 0, taken: 0, rate: 0, **window(pids, &))

    # With no pids it is given no target.
    def ours(pids, *options, frequency: 99, **how, &block)
      launched = Time.now
      cost = from = nil
      recording = record_while(*target(pids), "-F", frequency, *options, **how) do |profiler|
        sleep settling
        from = Time.now
        cost = our_cost(profiler, pids, frequency) { block ? yield(profiler) : sleep(SECONDS) }
        cost.cpu_after = cpu_to_stop(profiler)
      end
      cost.recording = recording
      cost.rate, cost.startup = delivered(recording, launched, from, cost.seconds)
      cost
    end

    # One turn for this build and one for the last release.
    def beside_release(name = "pf2-bpf", &turn)
      { name => -> { turn.call(E2E::PROGRAM) }, "#{name}, last release" => -> { turn.call(RELEASED) } }
    end

    # Stopping nothing, it takes nothing from the target but the cache lines that it reads.
    def rbspy(pids, frequency: 99, &block)
      output = tmp("rbspy.txt")
      command = [RBSPY, "record", "--nonblocking", "--silent", "--pid", pids.first, "--rate", frequency,
                 "--format", "collapsed", "--file", output, "--raw-file", tmp("rbspy.gz")]
      cost, life = peer(command, pids, &block)
      cost.rate = E2E::Folded.parse(File.read(output)).total / life
      cost.taken = 0
      cost
    end

    # What it takes from the target is known only where the block measures that.
    def perf(pids, frequency: 99, &block)
      command = ["perf", "record", "--event", "cpu-clock", "--call-graph", "dwarf", "--no-buildid", "--no-bpf-event",
                 "--freq", frequency, "--pid", pids.join(","), "--output", tmp("perf.data")]
      cost, life = peer(command, pids, &block)
      statistics = execute!("perf", "report", "--stats", "--input", tmp("perf.data")).stdout
      cost.rate = statistics[/SAMPLE events:\s*(\d+)/, 1].to_i / life
      FileUtils.rm_f(tmp("perf.data"))
      cost
    end

    def rbspy? = File.executable?(RBSPY)

    def perf? = !E2E.which("perf").nil?

    private

    def target(pids) = pids.empty? ? [] : ["-p", pids.join(",")]

    def window(pids)
      target_cpu = -> { pids.sum { Meter.new(_1).cpu } }
      start = E2E.now
      before = target_cpu.call
      observed = block_given? ? yield : sleep(SECONDS)
      { target_cpu: target_cpu.call - before, seconds: E2E.now - start, observed: }
    end

    def our_cost(profiler, pids, frequency, &)
      meter = Meter.new(profiler.pid)
      before = meter.counters
      cost = Cost.new(**window(pids, &))
      used = Hash.new(0).update(meter.counters.to_h { |key, value| [key, value - before[key]] })
      cost.own = used[:cpu]
      cost.cpu_before = before[:cpu]
      cost.bpf = used
      cost.taken = cost.bpf_time + (used[:timer_runs] * timer_cost(frequency)) + (used[:probe_runs] * probe_cost)
      cost.megabytes = meter.megabytes
      cost
    end

    # The samples a second during the window, and the seconds from the launch to the first one.
    def delivered(recording, launched, from, seconds)
      row = recording.sql(<<~SQL).first
        SELECT sum(at BETWEEN #{from.to_f} AND #{from.to_f + seconds}) AS samples, min(at) AS first
        FROM (SELECT (unix_start + time) / 1e9 AS at FROM sample, recording WHERE kind = 0 AND NOT flags & 16)
      SQL
      [row[:samples].to_i / seconds, row[:first] && (row[:first] - launched.to_f)]
    end

    # Returns the cost, and how long the tool ran.
    def peer(command, pids, &)
      tool = start(*command)
      launched = E2E.now
      sleep settling
      raise "it gave up: #{tool.describe}" unless tool.alive?

      meter = Meter.new(tool.pid)
      before = meter.cpu
      cost = Cost.new(**window(pids, &), own: meter.cpu - before, cpu_before: before, megabytes: meter.megabytes)
      [cost, E2E.now - launched].tap { cost.cpu_after = cpu_to_stop(tool) }
    end

    def cpu_to_stop(tool)
      of_children = -> { Process.times.to_a.last(2).sum }
      before = of_children.call + Meter.new(tool.pid).cpu
      tool.stop
      [of_children.call - before, 0].max
    end
  end
end
