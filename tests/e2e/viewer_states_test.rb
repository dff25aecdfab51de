# frozen_string_literal: true

require "cgi"
require_relative "support/helper"
require_relative "support/showcase"

# What the page and the exports say of thread states, and of what sampling can only bound or estimate.
# tests/unit/support/synthetic_scenes.h describes the recording.
class ViewerStatesTest < E2E::Test
  include E2E::Showcase

  LANE = 15
  END_MS = 2020

  def teardown = assert_empty(browser.call("takeProblems"))

  def test_each_state_has_its_name_and_its_own_colour
    view
    states = { 500 => "running", 1090 => "GVL wait", 1150 => "run queue", 1250 => "throttled", 1350 => "stopped",
               1450 => "not seen", 1700 => "blocked", 2010 => "running without the GVL" }

    assert_equal(states.values, states.keys.map { tooltip("busy", _1)[1] })
    assert_empty states.values - browser.texts("#state-legend li")
    assert_equal states.size, colours("busy", states.keys).uniq.size
  end

  def test_the_headline_counts_every_state_of_working_threads_and_no_sleeping_master
    view

    assert_includes browser.texts("#facts li"),
                    "Working threads: running 60%, blocked 18%, not seen 4%, stopped 4%, " \
                    "throttled by a CPU quota 4%, waiting for a CPU 4%, waiting for the GVL 4%."
    assert_equal "1 idle thread", browser.text("#idle-text")
    refute_includes browser.texts("#lane-names > *"), "main (tid 5100)"
  end

  def test_a_sampled_wait_is_a_lower_bound
    view
    browser.press "w"

    assert_match(/\Abusy \(tid 5201\) waited at least 40.0 ms for the GVL/, browser.text("#wait-text"))
    assert_includes firefox_thread("busy")["stringArray"], "GVL wait (at least)"
  end

  def test_a_span_of_waiting_gives_no_length_of_a_wait
    browser.view export(E2E::Synthetic.recording(:rails, 60), "html")
    browser.press "w"

    assert_match(/\Apuma srv tp \d+ \(tid \d+\) was seen waiting for the GVL at /, browser.text("#wait-text"))
  end

  # 50 samples of 5 ms, among 50 of 15, three of 50 and eight of 10: the variances are 1,250 and 20,800 ms².
  # The 400 ms of [starting] are no sample, and add nothing to them.
  def test_a_table_gives_errors_and_no_digit_that_they_swamp
    view view: "methods"
    totals = browser.texts("#methods td").each_slice(4).to_h { |_, total, name| [name, total.strip] }

    assert_equal ["250 ms 15% ±5", "400 ms 24.5%"], totals.values_at("Job#parse", "[starting]")
    assert_match(/twice its standard error/, browser.text("#status"))
    assert_includes File.read(export(states, "dot")), "total 250 ms (15% ±5)"
    view view: "methods", from: clock_of(states, 0), to: clock_of(states, 0.5)

    assert_equal "CPU500 ms ±200 ms", browser.text("#metrics [value=cpu]")
  end

  def test_an_estimated_threads_figures_are_not_shown_as_facts
    view metric: "wall"

    assert browser.call("isHidden", "#estimated")
    assert_match(/Too brief/, tooltip("brief", 1120).join)
    browser.click "#lane-names button:has-text('brief')"

    assert browser.call("isVisible", "#estimated")
    assert_equal "≈ 50 ms", browser.text("#metrics [value=wall] b")
    assert_includes speedscope["profiles"].map { _1["name"] }, "brief (5203) in worker (5200), estimated"
  end

  def test_ranges_that_part_the_timeline_keep_the_weight_that_overshoots_the_recording
    view metric: "wall"
    browser.drag browser.point("#overview", 0.9, 20), browser.point("#overview", 1.01, 20)
    from = Time.iso8601(fragment[:from]) - unix_start_of(states)

    assert_in_delta states.folded(metric: "wall", from: format("%.9f", from)).total,
                    E2E::Browser.times(browser.text("#status")).first, 1000
  end

  def test_firefox_has_a_category_for_each_state
    thread = firefox_thread("busy")
    samples = thread["samples"]
    weights = samples["stack"].zip(samples["weight"]).each_with_object(Hash.new(0)) do |(stack, weight), sums|
      sums[firefox["meta"]["categories"][thread["stackTable"]["category"][stack]]["name"]] += weight
    end

    assert_equal({ "GVL wait" => 100, "Run queue" => 100, "Throttled" => 100, "Stopped" => 100, "Not seen" => 100,
                   "Blocked" => 400 }, weights.except("application", "jit", "core"))
  end

  def test_firefox_gets_overlapping_spans_in_order_and_within_their_threads_life
    firefox["threads"].each do |thread|
      times, weights = thread["samples"].values_at("time", "weight")

      assert_equal times.sort, times
      assert_operator thread["registerTime"], :<=, times.first
      assert_operator thread["unregisterTime"], :>=, times.last + weights.last
    end
    assert_equal 50, firefox_thread("brief (estimated)")["samples"]["weight"].sum
    assert_equal states.folded(metric: "wall").total / 1e3, firefox["threads"].sum { _1["samples"]["weight"].sum }
  end

  def test_speedscope_opens_on_a_working_thread_and_names_the_waits_that_its_code_did_not_cause
    profile = speedscope["profiles"][speedscope["activeProfileIndex"]]
    leaves = profile["samples"].map { speedscope["shared"]["frames"][_1.last]["name"] }.zip(profile["weights"])

    assert_equal "busy (5201) in worker (5200)", profile["name"]
    assert_equal(["[run queue]", "[throttled]", "[stopped]", "[unknown]"].product([100_000_000]),
                 leaves.select { |name, _| name.start_with?("[") })
  end

  def test_the_top_levels_of_files_stay_apart
    names = ["<top (required)> lib/slow.rb", "<top (required)> lib/fast.rb"]
    view view: "methods"

    assert_empty names - browser.texts("#methods td button")
    assert_empty(names - speedscope["shared"]["frames"].map { _1["name"] })
    names.each do |name|
      assert_includes File.read(export(states, "dot")), name
      assert_includes CGI.unescapeHTML(File.read(export(states, "svg"))), name
    end
  end

  def test_no_place_is_named_that_is_not_known
    view view: "methods", search: "helper"

    assert_equal "(several files)", browser.texts("#methods td").last
    view view: "methods", search: "leaf", lines: 1

    refute_match(/:0\b/, browser.text("#methods"))
    assert_match(/Object#leaf/, browser.text("#methods"))
  end

  def test_a_filtered_page_says_that_the_holder_is_not_in_it
    browser.view export(E2E::Synthetic.recording(:tenants), "html", "--label", "tenant=mine")
    browser.press "w"

    assert_match(/waited 200 ms for the GVL .* For 200 ms it was held by code that is not in this page/,
                 browser.text("#wait-text"))
    assert_equal ["server sigma (pid 7200)", "GVL holder", "sigma (tid 7201)"], browser.texts("#lane-names > *")
  end

  private

  def states = E2E::Synthetic.recording(:states)

  def view(**state) = browser.view(export(states, "html"), **state)

  def firefox = @firefox ||= JSON.parse(File.read(export(states, "firefox.json", "--metric", "wall")))

  def firefox_thread(name) = firefox["threads"].find { _1["name"] == name }

  def speedscope = @speedscope ||= JSON.parse(File.read(export(states, "speedscope.json", "--metric", "wall")))

  def lane_middle(name) = (browser.texts("#lane-names > *").index { _1.start_with?(name) } + 0.5) * LANE

  def tooltip(lane, time_ms)
    browser.call("mouse.move", *browser.point("#lane-canvas", time_ms.fdiv(END_MS), lane_middle(lane)))
    browser.texts("#tooltip p")
  end

  def colours(lane, times_ms)
    row = browser.evaluate(<<~JS)
      ((c) => [...new Uint32Array(c.getContext("2d").getImageData(0, #{lane_middle(lane)}, c.width, 1).data.buffer)])(
        document.querySelector("#lane-canvas"))
    JS
    times_ms.map { row[row.size * _1 / END_MS] }
  end
end
