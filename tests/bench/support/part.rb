# frozen_string_literal: true

require_relative "../../e2e/support/running"
require_relative "figure"
require_relative "meter"
require_relative "tools"
require_relative "unit_costs"

# The benchmark. Whole runs vary too much to show a cost under 1%, so costs are counted directly; see Tools.
module Bench
  SECONDS = Float(ENV.fetch("BENCH_SECONDS", 4))
  ROUNDS = Integer(ENV.fetch("BENCH_ROUNDS", 3))

  # A part of the benchmark is a subclass with a TITLE and a method `run`.
  class Part
    include E2E::Running
    include Tools
    include UnitCosts

    # The build that every peer runs on.
    RUBY = E2E::Rubies["conda-3.4"]

    # Tells whether the part ran to its end.
    def self.perform
      puts "\n== #{self::TITLE}"
      part = new
      part.run
      true
    rescue StandardError => e
      warn "#{name} failed: #{e.message}", e.backtrace.first(4)
    ensure
      part&.kill_children
    end

    private

    def workload(name) = File.join(__dir__, "../workloads", name)

    # Calls each lambda once a round, in a new order each time, and returns each one's results. A nil is left out.
    def rounds(turns)
      results = turns.compact.transform_values { [] }
      ROUNDS.times { results.keys.shuffle.each { results[_1] << turns[_1].call } }
      results
    end

    # `columns` maps a heading to a lambda of one result, which may give nil.
    def table(results, columns)
      rows = results.map do |name, each_round|
        [name, *columns.values.map { |column| each_round.map(&column).then { _1.all? ? Figure.new(_1) : "-" } }]
      end
      rows = [["", *columns.keys], *rows].map { _1.map(&:to_s) }
      widths = rows.transpose.map { _1.map(&:size).max }
      rows.each { |row| puts "  #{row.zip(widths).map { |cell, width| cell.ljust(width) }.join('   ')}".rstrip }
    end

    def cost_table(results)
      table results,
            "samples/s" => :rate.to_proc,
            "own CPU, % of a core" => ->(cost) { 100 * cost.own / cost.seconds },
            "taken, % of a core" => ->(cost) { cost.taken && (100 * cost.taken / cost.seconds) },
            "MB" => :megabytes.to_proc
    end

    # The share of one core that a tool cost in all.
    def cores(costs) = costs && Figure.of(costs) { _1.whole / _1.seconds }

    def show(title, figure, unit = "") = puts("  #{title}: #{figure}#{unit}")

    def goal(title, figure, unit = "", at_most: nil, at_least: nil)
      Goal.all << Goal.new(title, figure, unit, at_most || at_least, at_most ? :<= : :>=)
      puts "  #{Goal.all.last}"
    end
  end
end
