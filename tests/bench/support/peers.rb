# frozen_string_literal: true

module Bench
  # The goals that each application has.
  module Peers
    # The CPU seconds of a run of 30 s: its start and settling as measured, then its lasting rate, and its summary.
    def whole_run(costs, seconds = 30)
      Figure.of(costs) do |cost|
        cost.cpu_before + cost.cpu_after + (((cost.own * (seconds - settling)) + (cost.taken * seconds)) / cost.seconds)
      end
    end

    def goals_against_rbspy(application, costs, rbspy)
      goal "our CPU and BPF time on #{application} / rbspy's", rbspy && (without_interrupts(costs) / cores(rbspy)),
           at_most: 0.025
      show "the same with the interrupts", cores(costs) / cores(rbspy) if rbspy
      goal "a whole run of 30 s on #{application} / rbspy's", rbspy && (whole_run(costs) / whole_run(rbspy)),
           at_most: 0.05
    end

    def without_interrupts(costs) = Figure.of(costs) { (_1.own + _1.bpf_time) / _1.seconds }
  end
end
