# frozen_string_literal: true

require_relative "support/redmine"

module Bench
  # tests/tools/multiply.c replays each record as other processes'. BPF's work and the ticks are not multiplied.
  class Host < Part
    include Redmine

    TITLE = "A host of 64 cores and 128 busy Redmine workers, by replay"
    MULTIPLY = File.join(File.dirname(E2E::PROGRAM), "multiply")
    WORKERS = 4
    COPIES = 32

    def run
      results = nil
      with_redmine(workers: WORKERS, connections: 2 * WORKERS) do |(master)|
        results = rounds([1, COPIES].to_h { |copies| ["#{copies * WORKERS} workers", -> { replayed(master, copies) }] })
      end
      cost_table results
      goals(*results.values)
    end

    private

    def replayed(master, copies)
      ours([master], program: MULTIPLY, env: { "PF2_COPIES" => copies.to_s }) do |profiler|
        Meter.new(profiler.pid).then { |meter| meter.during("pf2-recorder", "pf2-pump") { sleep SECONDS } }
      end
    end

    def goals(small, large)
      recorder, pump = [0, 1].map { |index| [small, large].map { Figure.of(_1) { |c| c.observed[index] / c.seconds } } }
      show "the recorder's thread, for #{COPIES * WORKERS} workers", recorder.last.percent, "% of a core"
      show "the pump's thread, for #{WORKERS}", pump.first.percent, "% of a core"
      goal "the recorder's CPU for each worker / that on two cores", recorder.last / COPIES / recorder.first, at_most: 1
      goal "records that were lost", Figure.of(large) { lost(_1.recording) }, at_most: 0
    end

    def lost(recording) = recording.sql("SELECT total(count) AS count FROM loss").first[:count]
  end
end
