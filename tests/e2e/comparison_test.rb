# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/archives"

# `diff` over ranges, by request, and as a gate.
class ComparisonTest < E2E::Test
  include E2E::Archives

  parallelize_me!

  PAIRS = 20

  def test_a_range_is_compared_with_the_time_before
    spike = "14:03:20..14:03:40"
    diff = json_of("diff", rolled, "--after", spike)

    assert_equal diff, json_of("diff", rolled, "--before", "14:03:00..14:03:20", "--after", spike)
    assert_within 0.1, 20, diff[:methods].find { _1[:name] == "Export#all" }.dig(:self, :change), "the spike"
    assert_equal diff[:total], json_of("diff", *files(198..199), "vs", *files(200..201))[:total]
    assert_equal(diff[:methods].partition { !_1.dig(:total, :chance) }.flatten, diff[:methods])
  end

  def test_halved_traffic_does_not_hide_a_dearer_endpoint
    sides = [shop(0, 60, traffic: 80), shop(1, 60, traffic: 40, cost_ms: 30)]
    lines = text_of("diff", *sides).lines
    each = json_of("diff", *sides, "--per", "request")

    assert_match(/\ACPU for each request: .* \(\+(1\d|2[0-3])%\)$/, lines.first)
    assert_match(/\+[23]\d% .* 2,400 +1,200 +cart#show$/, lines.grep(/cart#show|pages#home/).first)
    assert_equal([false, true], each[:endpoints].map { _1.dig(:per_request, :chance) })
    assert_within 0.1, 0.015, each[:methods].find { _1[:name] == "Shop#price" }.dig(:total, :after), "for a request"
  end

  def test_the_gate_passes_equal_runs_and_fails_a_slower_method
    statuses = Array.new(PAIRS) do |pair|
      before, *afters = [20, 20, 26].each_with_index.map do |cost_ms, run|
        shop((3 * pair) + run, 6, traffic: 180, cost_ms:)
      end
      afters.map { pf2("diff", before, _1, "--fail-above", "10%").status }
    end
    note_figure "statuses", statuses.tally

    assert_operator statuses.count { _1.first.zero? }, :>=, PAIRS - 1
    assert_operator statuses.count { _1.last == 3 }, :>=, PAIRS - 1
  end

  def test_bad_usage_gets_its_cause
    { [rolled] => /two sides/, [rolled, "vs"] => /two sides/, [rolled, "--before", "1m..2m"] => /needs --after/,
      [rolled, "--after", "14:00"] => /FROM\.\.TO/, [rolled, rolled, "--fail-above", "much"] => /percentage/,
      [rolled, rolled, "--per", "request", "--absolute"] => /Leave one out/ }.each do |arguments, message|
      run = pf2("diff", *arguments)

      assert_equal 2, run.status
      assert_match message, run.stderr
    end
    empty = E2E::Synthetic.recording(:empty)

    assert_match(/count of requests/, pf2("diff", empty, empty, "--per", "request").stderr)
  end

  private

  def files(range) = Dir["#{windows}/*.pf2"][range]

  def shop(hour, count, **how) = E2E::Synthetic.windows(E2E.directory("shop"), START + (3600 * hour), count, **how)
end
