# frozen_string_literal: true

module Bench
  # What the kernel spends around a BPF program, which its statistics leave out. Measured once a run.
  module UnitCosts
    # Before any load begins.
    def measure_unit_costs
      [19, 99, 997].each { timer_cost(_1) }
      probe_cost
    end

    # Seconds that a bare timer interrupt takes from a thread. It is dearer at a low rate, when caches are cold.
    def timer_cost(frequency)
      E2E.once(:timer_cost, frequency) { unit_cost("timer", frequency, [SECONDS, 2].max) }
    end

    def probe_cost = E2E.once(:probe_cost) { unit_cost("probe") }

    private

    def unit_cost(*arguments)
      command = workload_command(workload("unit_costs"), *arguments, extensions: [workload("stolen.c")])
      seconds = execute!(*command).reports.last
      puts "  (a bare #{arguments.first(2).join(' at ')}: #{(seconds * 1e6).round(1)} us)"
      seconds
    end
  end
end
