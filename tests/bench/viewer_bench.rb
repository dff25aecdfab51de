# frozen_string_literal: true

require_relative "../e2e/support/browser"
require_relative "support/redmine"

module Bench
  class Viewer < Part
    include Redmine

    TITLE = "The viewer on a minute of Redmine, two workers under load, 99 Hz"

    def run
      page = tmp("redmine.html")
      with_redmine(workers: 2, connections: 6) { pf2!("record", "-p", _1.first, "-d", 60, "-q", "-o", page) }
      goal "HTML of a minute of Redmine", Figure.new([File.size(page) / 1e6]), " MB", at_most: 3

      browser = E2E::Browser.new
      seconds = Figure.new(Array.new(ROUNDS) { browser.view(page) })
      goal "from opening it to its first drawing", seconds, " s", at_most: 1
    ensure
      browser&.close
    end
  end
end
