# frozen_string_literal: true

module Bench
  class Exports < Part
    TITLE = "Exports of a million Redmine-like samples"
    SAMPLES = Integer(ENV.fetch("BENCH_SAMPLES", 1_000_000))
    FORMATS = %w[text json folded pprof firefox speedscope svg html dot otlp].freeze
    COLUMNS = { "seconds" => ->(run) { run[:seconds] }, "peak MB" => ->(run) { run[:megabytes] },
                "output MB" => ->(run) { run[:bytes] / 1e6 },
                "time / the last release's" => ->(run) { run[:seconds] / run[:was][:seconds] },
                "CPU / that of a tenth" => ->(run) { run[:cpu] / run[:tenth][:cpu] } }.freeze

    def run
      small, large = [SAMPLES / 10, SAMPLES].map { synthesize(E2E::PROGRAM, _1) }
      released = synthesize(RELEASED, SAMPLES)
      results = FORMATS.to_h do |format|
        [format, [export(large, format).merge(tenth: export(small, format), was: export(released, format, RELEASED))]]
      end
      table results, COLUMNS
      ratio, growth = COLUMNS.values.last(2).map { Figure.new([results.values.flatten.map(&_1).max]) }
      goal "worst export of #{SAMPLES} samples / the last release's", ratio, at_most: 0.4
      goal "worst cost of exporting ten times the samples", growth, " times", at_most: 10
    end

    private

    # Each release writes the same samples in its own format.
    def synthesize(program, samples)
      new_recording_path.tap { execute!(File.join(File.dirname(program), "synthesize"), "rails", _1, samples) }
    end

    def export(recording, format, program = E2E::PROGRAM)
      FileUtils.rm_f(tmp("out"))
      cpu = -> { Process.times.to_a.last(2).sum }
      before = cpu.call
      timed = execute!("/usr/bin/time", "--format", "%e %M",
                       program, "report", recording, "-f", format, "-o", tmp("out"))
      seconds, kilobytes = timed.stderr.lines.last.split.map(&:to_f)
      { seconds:, cpu: cpu.call - before, megabytes: kilobytes / 1000, bytes: File.size(tmp("out")) }
    end
  end
end
