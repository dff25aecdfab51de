# frozen_string_literal: true

require "fileutils"
require_relative "synthetic"

module E2E
  # An agent's synthetic hour, from 13:30 to 14:30 UTC, with a spike from 14:03:20 to 14:03:40.
  module Archives
    START = Time.utc(2026, 3, 5, 13, 30)
    UTC = { "TZ" => "UTC" }.freeze

    # Tests share these directories: leave them as they are.
    def windows = E2E.once(:hour) { Synthetic.windows(E2E.directory("windows"), START, 360, spike: 200) }

    def rolled = E2E.once(:rolled_hour) { Synthetic.roll_up(copy_of(windows)) }

    def rollups_alone = E2E.once(:rollups) { copy_of(rolled).tap { FileUtils.rm(Dir["#{_1}/*.pf2"]) } }

    def copy_of(directory) = E2E.directory("copy").tap { FileUtils.cp_r("#{directory}/.", _1) }

    def text_of(*arguments, env: UTC) = pf2!(*arguments, env:).stdout

    def json_of(*arguments, **how) = JSON.parse(text_of(*arguments, "-f", "json", **how), symbolize_names: true)
  end
end
