# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/agents"
require_relative "support/archives"

# An agent's directory. The truth of a rollup is what its windows say.
class HistoryTest < E2E::Test
  include E2E::Agents
  include E2E::Archives

  parallelize_me!

  VIEWS = [%w[--lines], %w[--frames all --by label:endpoint], %w[--metric wall --by wait], %w[--by label:tenant],
           %w[--metric wall --by thread]].freeze
  MINUTE = %w[--from 14:03 --to 14:04].freeze
  TEN_MINUTES = %w[--from 14:00 --to 14:10].freeze

  def test_rollups_give_the_totals_of_their_windows
    [[], MINUTE, %w[--from 13:47 --to 14:22]].product(VIEWS).each do |range, view|
      assert_equal(*[windows, rollups_alone].map { stacks(_1, *range, *view) }, [range, view].inspect)
    end
    assert_equal(*[windows, rollups_alone].map { totals(json_of("report", _1, *TEN_MINUTES)) })
    assert_equal(*[windows, rolled].map { totals(json_of("report", _1)) })
  end

  def test_rollups_keep_percentiles_and_the_slowest_requests
    exact, summed = [windows, rollups_alone].map { json_of("requests", _1, *TEN_MINUTES)[:endpoints] }
    exact.zip(summed).product(%i[p50_s p90_s p99_s]) do |(one, other), key|
      assert_within 0.05, one[key], other[key], key
    end
    request = ["--request", exact.dig(0, :slowest, 0, :id), "--metric", "wall", *TEN_MINUTES]

    assert_equal(*[exact, summed].map { |rows| rows.map { _1[:slowest].first.values_at(:id, :duration_s) } })
    assert_equal(*[windows, rollups_alone].map { stacks(_1, *request) })
  end

  def test_the_text_names_the_worst_minute_and_how_to_see_it
    [windows, rolled, rollups_alone].each do |directory|
      text = text_of("report", directory)
      range = text[/To see the first: (.*)/, 1].split

      assert_match(/^2026-03-05 13:30:00 to 14:30:00 UTC$/, text)
      assert_match(/Worst minutes\n.* 2026-03-05 14:03 +CPU \+(19|2[01])\.\d s$/, text)
      assert_match(/CPU by self.*\n.*\n.* Export#all /, text_of("report", directory, *range))
    end
  end

  def test_a_time_may_be_spelt_in_many_ways
    expected = stacks(rolled, *MINUTE)
    [%w[2026-03-05T14:03:00Z 2026-03-05t14:04z], ["2026-03-05 15:03 +01:00", "14:04:00"], ["2:03pm", "2:04 PM"],
     %w[33m 34min]].each do |from, to|
      assert_equal expected, stacks(rolled, "--from", from, "--to", to), from
    end

    assert_equal expected, stacks(rolled, "--last", "1m", "--to", "14:04")
    assert_equal stacks(rolled, "--from", "14:15"), stacks(rolled, "--last", "15m")
    assert_match(/^2026-03-05 09:03:00 to 09:04:00 EST$/,
                 text_of("report", rolled, "--from", "9:03", "--to", "9:04", env: { "TZ" => "EST5" }))
  end

  def test_a_bad_time_gets_its_cause
    { %w[--from 14:63] => /by the clock/, %w[--from 2026-02-30] => /by the clock/,
      %w[--from 20m --to 10m] => /later than/,
      %w[--from 2026-03-04T01:00 --to 02:00] => /reach from 2026-03-05/, %w[--from 1m --last 1m] => /Leave one out/,
      ["--from", "2026-10-25 02:30"] => /clocks were changed/ }.each do |options, message|
      run = pf2("report", rolled, *options, env: { "TZ" => "CET-1CEST,M3.5.0,M10.5.0/3" })

      refute_predicate run, :success?
      assert_match message, run.stderr
    end
  end

  def test_a_cut_within_sums_is_widened_and_says_so
    text = text_of("report", rollups_alone, "--from", "14:03:25", "--to", "14:03:35")

    assert_match(/^2026-03-05 14:03:00 to 14:04:00 UTC$/, text)
  end

  def test_bad_files_are_passed_over_and_leave_a_gap
    files = recordings(directory = copy_of(windows))
    File.truncate(files[6], 20_000)
    File.write(files[7], "")
    E2E::Recording.new(files[8]).then { execute!("sqlite3", _1.path, "UPDATE span SET thread = 99") }
    File.delete(files[9])
    report = json_of("report", *files.first(12))

    assert_equal [80, [{ start_s: 60, end_s: 100 }]], report.values_at(:duration_s, :gaps)
    assert_match(/\A4 files were passed over/, report.dig(:notes, 0, :text))
    assert_match(/Nothing was recorded from 2026-03-05 13:31:00 to 13:31:40 UTC/,
                 text_of("report", E2E::Synthetic.roll_up(directory)))
    refute_predicate pf2("report", files[6]), :success?
  end

  def test_a_rollup_that_is_missing_or_damaged_loses_nothing_and_doubles_nothing
    directory = copy_of(rolled)
    Dir["#{directory}/rollups/*"].each_with_index do |file, index|
      File.delete(file) if index % 3 == 1
      File.truncate(file, File.size(file) - 100) if index % 3 == 2
    end

    assert_equal stacks(windows), stacks(directory)
    assert_equal stacks(windows), stacks(E2E::Synthetic.roll_up(directory))
  end

  def test_a_selection_is_saved_as_one_private_recording
    [[windows, *MINUTE], [rolled, "--label", "endpoint=cart#show"],
     *Dir["#{__dir__}/recordings/*"].zip].each do |selection|
      pf2!("report", *selection, "-o", tmp("saved.pf2"), env: UTC)

      VIEWS.each { assert_equal stacks(*selection, *_1), stacks(tmp("saved.pf2"), *_1), selection.inspect }
      assert_equal totals(json_of("report", *selection)), totals(json_of("report", tmp("saved.pf2")))
      assert_equal 0o600, File.stat(tmp("saved.pf2")).mode & 0o777
    end
  end

  def test_the_agent_rolls_up_and_then_keeps_the_whole_hour_in_less_room
    directory = copy_of(windows)
    agent = start_agent("--dir", directory, "--period", "1s", "--keep", "#{bytes_in(directory) * 101 / 100}B", "-p",
                        start_workload("collects_when_told").pid)
    wait_until("the first windows to go") do
      Dir["#{directory}/rollups/*.1d.pf2.gz"].any? && recordings(directory).grep(/20260305T133000/).empty?
    end
    agent.stop

    assert_equal stacks(windows), stacks(directory, "--from", "2026-03-05", "--to", "2026-03-06")
  end

  def test_gems_and_files_are_roots_and_paths_can_be_matched
    roots = ->(*options) { stacks(rolled, *options).map { _1[/[^;]*/] }.uniq.sort }

    assert_equal %w[application puma], roots.call("--by", "gem", "--metric", "wall")
    assert_equal %w[puma], roots.call("--by", "file")
    assert_equal stacks(rolled, "--focus", "Export#all"), stacks(rolled, "--focus", "app/export[.]rb")
    refute_empty stacks(rolled, "--focus", "Export#all")
  end

  private

  def stacks(*arguments) = text_of("report", *arguments, "-f", "folded").lines.sort

  def bytes_in(directory) = Dir["#{directory}/**/*.pf2"].sum { File.size(_1) }

  def totals(report)
    endpoints = report[:endpoints]&.map { _1.slice(:name, :count, :total_s, :cpu_s, :peers) }
    processes = report[:processes].map { _1.slice(:pid, :cpu_s, :wall_s, :gc) }
    [*report.values_at(:duration_s, :samples), endpoints, processes]
  end
end
