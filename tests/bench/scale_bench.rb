# frozen_string_literal: true

module Bench
  # Each population has a pid namespace to itself, and the profiler is given no target.
  class Scale < Part
    TITLE = "Many processes and threads, and none"
    BLANK_COMMIT_PERIOD = 10 # a shorter window could fall between two commits
    POPULATIONS = {
      "no Ruby" => [],
      "2 busy processes" => %w[busy_processes=2],
      "2 busy and 48 idle" => %w[busy_processes=2 idle_processes=47],
      "5 mostly idle processes" => %w[dozing_processes=5],
      "50 mostly idle processes" => %w[dozing_processes=50],
      "20 mostly idle threads" => %w[dozing_threads=20],
      "200 mostly idle threads" => %w[dozing_threads=200],
      "a fork storm" => %w[forking_threads=1]
    }.freeze
    COMPARED = ["200 mostly idle threads", "50 mostly idle processes", "a fork storm"].freeze

    def run
      turns = POPULATIONS.transform_values { |kinds| -> { cost_of(kinds, E2E::PROGRAM) } }
      COMPARED.each { |name| turns["#{name}, last release"] = -> { cost_of(POPULATIONS[name], RELEASED) } }
      results = rounds(turns)
      cost_table results
      cost = results.transform_values { cores(_1) }
      COMPARED.each { goal "#{_1} / the last release's", cost[_1] / cost["#{_1}, last release"], at_most: 0.5 }
      goals_of_growth(cost)
    end

    private

    def goals_of_growth(cost)
      goal "50 processes of which 48 idle / the busy two alone", cost["2 busy and 48 idle"] / cost["2 busy processes"],
           at_most: 1.5
      goal "ten times the processes", cost["50 mostly idle processes"] / cost["5 mostly idle processes"], " times",
           at_most: 10
      goal "ten times the threads", cost["200 mostly idle threads"] / cost["20 mostly idle threads"], " times",
           at_most: 10
    end

    def cost_of(kinds, program)
      within = pid_namespace
      return ours([], within:, program:) { sleep BLANK_COMMIT_PERIOD } if kinds.empty?

      start_workload(workload("population"), *kinds, ruby: RUBY, within:)
      ours([], within:, program:)
    ensure
      kill_children
    end
  end
end
