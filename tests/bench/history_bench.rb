# frozen_string_literal: true

require "fileutils"
require "zlib"
require_relative "../e2e/support/synthetic"
require_relative "support/redmine"

module Bench
  # Ten minutes' worth of Redmine's samples are recorded in one, and repeated for a week.
  class History < Part
    include Redmine

    TITLE = "Reports of an agent's week, beside one recording of ten minutes"
    START = Time.utc(2026, 3, 2, 9, 30)
    PERIODS = 7 * 24 * 6
    RANGES = { "the last ten minutes" => %w[--last 10m],
               "ten minutes of the third day" => %w[--from 2026-03-04T14:03Z --to 14:13Z],
               "the week" => [] }.freeze

    def run
      directory = E2E.directory("week")
      place_windows(windows = record_windows, directory, START)
      pf2!("report", directory, "-o", tmp("ten.pf2"))
      bytes = windows.sum { File.size(_1) }
      goal "bytes of a rollup / its windows'", Figure.new([spread_rollup(directory)]) / bytes, at_most: 0.1
      place_windows(windows, directory, START + (600 * PERIODS) - 600)
      compare(E2E::Synthetic.roll_up(directory))
    end

    private

    def record_windows
      with_redmine(workers: 0, connections: 4) do |(pid)|
        pf2!("agent", "-p", pid, "--dir", tmp("live"), "-F", 190, "--tick-rate", 50, "--period", "1s", "-d", "62s")
      end
      Dir[tmp("live/*.pf2")][1, 60]
    end

    def stamp(time) = time.strftime("%Y%m%dT%H%M%S.000Z")

    def copy(file, to, time)
      FileUtils.cp(file, to)
      system("sqlite3", to, "PRAGMA synchronous = off; UPDATE recording SET unix_start = #{time.to_i}000000000",
             exception: true)
    end

    def place_windows(windows, directory, start)
      windows.each_with_index do |file, i|
        copy(file, "#{directory}/pf2-#{stamp(start + (10 * i))}.pf2", start + (10 * i))
      end
    end

    # Returns its size.
    def spread_rollup(directory)
      first = Dir["#{E2E::Synthetic.roll_up(directory)}/rollups/*.10m.pf2.gz"].first
      FileUtils.rm(Dir["#{directory}/**/pf2-*"] - [first])
      File.binwrite(tmp("rollup.pf2"), Zlib.gunzip(File.binread(first)))
      (1...PERIODS).each do |period|
        time = START + (600 * period)
        copy(tmp("rollup.pf2"), tmp("moved.pf2"), time)
        File.binwrite("#{directory}/rollups/pf2-#{stamp(time)}-#{stamp(time + 590)}.10m.pf2.gz",
                      Zlib.gzip(File.binread(tmp("moved.pf2")), level: Zlib::BEST_SPEED))
      end
      File.size(first)
    end

    def compare(directory)
      results = rounds("one recording" => -> { cost(tmp("ten.pf2")) }, **RANGES.transform_values do |range|
                                                                           lambda {
                                                                             cost(directory, *range)
                                                                           }
                                                                         end)
      table results, "s" => :first.to_proc, "MB" => :last.to_proc
      RANGES.each_key do |name|
        { first: ["time", 5], last: ["memory", 3] }.each do |part, (what, most)|
          goal "#{what} for #{name} / for one recording",
               Figure.of(results[name], &part) / Figure.of(results["one recording"], &part), at_most: most
        end
      end
    end

    def cost(*arguments)
      user, system, kilobytes = execute!("/usr/bin/time", "--format", "%U %S %M", E2E::PROGRAM, "report",
                                         *arguments).stderr.split.last(3).map(&:to_f)
      [user + system, kilobytes / 1000]
    end
  end
end
