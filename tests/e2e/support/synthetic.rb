# frozen_string_literal: true

require_relative "recording"

module E2E
  # Recordings that need no profiling: tests/unit/support/synthetic.h says what they hold.
  module Synthetic
    SYNTHESIZE = File.join(File.dirname(PROGRAM), "synthesize")

    # `kind` is :empty, :hostile, :deepest, or :rails with a number of samples. Tests share the file: leave it as it is.
    def self.recording(kind, *samples)
      E2E.once(:synthetic, kind, samples) do
        path = File.join(E2E.directory("synthetic"), "#{kind}.pf2")
        system(SYNTHESIZE, kind.to_s, path, *samples.map(&:to_s), exception: true)
        Recording.new(path)
      end
    end

    # Adds an agent's windows of ten seconds to a directory, and returns that.
    def self.windows(directory, start, count, **shop)
      shop = { spike: -1, traffic: 20, cost_ms: 20, **shop }
      system(SYNTHESIZE, "windows", directory, *[start.to_i, count, *shop.values].map(&:to_s), exception: true)
      directory
    end

    def self.roll_up(directory) = directory.tap { system(SYNTHESIZE, "rollups", _1, exception: true) }
  end
end
