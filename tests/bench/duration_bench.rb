# frozen_string_literal: true

require_relative "support/redmine"

module Bench
  class Duration < Part
    include Redmine

    # The goal for a recording's size is set for 600.
    LENGTH = Float(ENV.fetch("BENCH_LONG_SECONDS", 15 * SECONDS))
    TITLE = "One recording of Redmine with two workers, #{LENGTH.round} s long".freeze

    def run
      recording = nil
      with_redmine(workers: 2) do |(master, *)|
        recording = record_while("-p", master) { readings(Meter.new(_1.pid)) }
      end
      growth(recording.truth)
      taken, *flawed = recording.samples.values_at(:taken, :lost, :truncated, :unresolved)
      goal "bytes a sample after #{LENGTH.round} s", single(File.size(recording.path)) / taken, at_most: 150
      goal "samples that are whole and named", (single(taken - flawed.sum) / taken).percent, "%", at_least: 99.9
      goal "HTML for a minute of Redmine (of #{[LENGTH, 60].min.round} s)",
           single(recording.report(format: "html", to: "60s").bytesize / 1e6), " MB", at_most: 3
    end

    private

    def single(value) = Figure.new([value])

    # At the start and after each tenth.
    def readings(meter)
      sleep settling
      Array.new(11) do |tenth|
        sleep LENGTH / 10 if tenth.positive?
        { cost: meter.counters.values_at(:cpu, :timer_time, :probe_time).sum, megabytes: meter.megabytes }
      end
    end

    def growth(readings)
      start, first, half, last = readings.values_at(0, 1, 5, 10)
      show "memory after each tenth", readings.drop(1).map { _1[:megabytes].round(1) }.join(" "), " MB"
      goal "cost of ten times the duration", single((last[:cost] - start[:cost]) / (first[:cost] - start[:cost])),
           " times", at_most: 10
      goal "growth of memory in the second half", single((last[:megabytes] / half[:megabytes]) - 1).percent, "%",
           at_most: 5
    end
  end
end
