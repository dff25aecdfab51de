# frozen_string_literal: true

module Bench
  class Gvl < Part
    TITLE = "Threads that trade the GVL 20,000 times a second"
    COLUMNS = {
      "releases/s" => ->(cost) { cost.observed[:releases] },
      "CPU us a trade" => ->(cost) { cost.observed[:cpu_a_trade] * 1e6 },
      "probe hits/s" => ->(cost) { cost.bpf && (cost.bpf[:probe_runs] / cost.seconds) },
      "taken, % of its CPU" => ->(cost) { 100 * cost.taken / cost.target_cpu },
      "own CPU, % of a core" => ->(cost) { 100 * cost.own / cost.seconds }
    }.freeze

    def run
      target = start_workload(workload("trading"), 20_000, ruby: RUBY)
      pids = [target.pid]
      watch = -> { target.tell(SECONDS).next_report }
      results = rounds("none" => -> { no_tool(pids, &watch) }, "pf2-bpf" => -> { ours(pids, &watch) },
                       "pf2-bpf --probes always" => -> { ours(pids, "--probes", "always", &watch) })
      table results, COLUMNS
      goal "time taken from a target that releases the GVL 20,000 times a second",
           Figure.of(results["pf2-bpf"]) { _1.taken / _1.target_cpu }.percent, "%", at_most: 2
    end
  end
end
