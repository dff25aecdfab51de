# frozen_string_literal: true

module Bench
  class Rdoc < Part
    TITLE = "RDoc under YJIT, 99 Hz"

    def run
      pids = [start_workload(workload("rdoc"), ruby: RUBY, flags: %w[--yjit --enable-gems]).pid]
      results = rounds("pf2-bpf" => -> { ours(pids) },
                       "rbspy --nonblocking" => (-> { rbspy(pids) } if rbspy?),
                       "perf --call-graph dwarf" => (-> { perf(pids) } if perf?))
      cost_table results
      costs, rbspy = results.values_at("pf2-bpf", "rbspy --nonblocking")
      show "BPF time for a whole sample", Figure.of(costs) { _1.bpf[:timer_time] / _1.samples }.micro, " us"
      show "whole cost / rbspy's", cores(costs) / cores(rbspy) if rbspy
    end
  end
end
