# frozen_string_literal: true

module Bench
  # The host's speed drifts by more than these costs, so each figure is measured between two without a profiler.
  class Bystanders < Part
    TITLE = "What other processes pay: their CPU time / that with no profiler"
    CASES = { "a pair of mprotect calls outside the target" => ["protect", false, 1.1],
              "a pair of mprotect calls inside the target" => ["protect", true, 1.3],
              "fork and exec outside the target" => ["spawn", false, 1.03] }.freeze

    def run
      @idle = start_workload(workload("population"), ruby: RUBY)
      @worker = start_workload(workload("bystander"), ruby: RUBY, extensions: [workload("protect.c")])
      CASES.each do |title, (work, is_target, limit)|
        turns = beside_release { slowdown(_1, work, is_target) }
        ours, released = Array.new(3) { rounds(turns).values }.transpose.map { Figure.new(_1.flatten) }
        goal title, ours, at_most: limit
        show "the same for the last release", released
      end
    end

    private

    def time_of(work) = @worker.tell(work).next_report

    def slowdown(program, work, is_target)
      before = time_of(work)
      profiled = record_while("-p", (is_target ? @worker : @idle).pid, program:) do
        sleep 0.5
        time_of(work)
      end
      2 * profiled.truth / (before + time_of(work))
    end
  end
end
