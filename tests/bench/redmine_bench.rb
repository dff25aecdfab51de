# frozen_string_literal: true

require_relative "support/peers"
require_relative "support/redmine"

module Bench
  class RedmineCost < Part
    include Peers
    include Redmine

    TITLE = "Redmine on Puma, one process of five threads under load, 99 Hz"

    def run
      results = nil
      with_redmine do |pids|
        results = rounds("pf2-bpf" => -> { ours(pids) },
                         "the last release" => -> { ours(pids, program: RELEASED) },
                         "pf2-bpf --no-requests" => -> { ours(pids, "--no-requests") },
                         "pf2-bpf --mode cpu" => -> { ours(pids, "--mode", "cpu") },
                         "rbspy --nonblocking" => (-> { rbspy(pids) } if rbspy?),
                         "perf --call-graph dwarf" => (-> { perf(pids) } if perf?))
      end
      cost_table results
      table results, "own CPU in its first #{settling} s, ms" => ->(cost) { cost.cpu_before * 1000 }
      our_goals(results["pf2-bpf"])
      goal "whole cost on Redmine / that without requests",
           cores(results["pf2-bpf"]) / cores(results["pf2-bpf --no-requests"]), at_most: 1.2
      goals_against_release(*results.values_at("pf2-bpf", "the last release"))
      goals_against_rbspy("Redmine", *results.values_at("pf2-bpf", "rbspy --nonblocking"))
    end

    private

    def bpf_per_sample(costs) = Figure.of(costs) { _1.bpf[:timer_time] / _1.samples }

    def our_goals(costs)
      show "BPF time for a whole sample", bpf_per_sample(costs).micro, " us"
      show "probe hits", Figure.of(costs) { _1.bpf[:probe_runs] / _1.seconds }, "/s"
      show "the tick's BPF time, within own CPU", Figure.of(costs) { _1.bpf[:iterator_time] / _1.seconds }.percent, "%"
      show "time taken from Redmine", Figure.of(costs) { _1.taken / _1.target_cpu }.percent, "%"
      show "from the command to the first sample", Figure.of(costs, &:startup) * 1000, " ms"
    end

    def goals_against_release(costs, released)
      goal "whole cost on Redmine / the last release's", cores(costs) / cores(released), at_most: 1
      goal "the same for a run of 30 s", whole_run(costs) / whole_run(released), at_most: 1
      goal "from the command to the first sample / the last release's",
           Figure.of(costs, &:startup) / Figure.of(released, &:startup), at_most: 0.5
      goal "memory on Redmine / the last release's",
           Figure.of(costs, &:megabytes) / Figure.of(released, &:megabytes), at_most: 1
    end
  end
end
