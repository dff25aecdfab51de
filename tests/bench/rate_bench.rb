# frozen_string_literal: true

module Bench
  class Rate < Part
    TITLE = "997 Hz with every core busy"

    def run
      parent = start_workload(workload("population"), "busy_processes=#{Etc.nprocessors}", ruby: RUBY)
      results = rounds("pf2-bpf" => -> { ours(E2E::Child.children_of(parent.pid), frequency: 997) })
      cost_table results
      costs = results["pf2-bpf"]
      goal "rate delivered at 997 Hz on every core", Figure.of(costs) { _1.samples / _1.target_cpu / 997 }.percent, "%",
           at_least: 98
      goal "samples lost at 997 Hz on every core", Figure.new([costs.sum { _1.recording.samples[:lost] }]), at_most: 0
    end
  end
end
