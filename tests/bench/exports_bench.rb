# frozen_string_literal: true

module Bench
  class Exports < Part
    TITLE = "Exports of a million Redmine-like samples"
    SAMPLES = Integer(ENV.fetch("BENCH_SAMPLES", 1_000_000))
    FORMATS = %w[text json folded pprof firefox speedscope svg html dot otlp].freeze

    def run
      small, large = [SAMPLES / 10, SAMPLES].map { synthesize(_1) }
      results = FORMATS.to_h { |format| [format, [export(large, format).merge(tenth: export(small, format))]] }
      columns = { "seconds" => ->(run) { run[:seconds] }, "peak MB" => ->(run) { run[:megabytes] },
                  "output MB" => ->(run) { run[:bytes] / 1e6 },
                  "CPU / that of a tenth" => ->(run) { run[:cpu] / run[:tenth][:cpu] } }
      table results, columns
      seconds, megabytes, _, growth = columns.values.map { Figure.new([results.values.flatten.map(&_1).max]) }
      goal "slowest export of #{SAMPLES} samples", seconds, " s", at_most: 5
      goal "most memory for an export of #{SAMPLES} samples", megabytes, " MB", at_most: 500
      goal "worst cost of exporting ten times the samples", growth, " times", at_most: 10
    end

    private

    def synthesize(samples)
      tmp("#{samples}.pf2").tap { execute!(File.join(File.dirname(E2E::PROGRAM), "synthesize"), "rails", _1, samples) }
    end

    def export(recording, format)
      cpu = -> { Process.times.to_a.last(2).sum }
      before = cpu.call
      timed = execute!("/usr/bin/time", "--format", "%e %M",
                       E2E::PROGRAM, "report", recording, "-f", format, "-o", tmp("out"))
      seconds, kilobytes = timed.stderr.lines.last.split.map(&:to_f)
      { seconds:, cpu: cpu.call - before, megabytes: kilobytes / 1000, bytes: File.size(tmp("out")) }
    end
  end
end
