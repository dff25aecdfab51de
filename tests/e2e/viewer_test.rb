# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/showcase"

# The page works out its figures itself, so each is compared with what `report` says under the same options.
class ViewerTest < E2E::Test
  include E2E::Showcase

  ROW = 18
  LANE = 15

  def teardown
    assert_empty browser.call("takeProblems"), "the page logged an error, made a request or ran a name"
  end

  def test_it_opens_on_the_answer_and_a_flame_graph
    view showcase

    assert_match(/GVL/, browser.text("#advice"))
    assert_match(/GC: \d+ minor, [1-9]\d* major/, browser.text("#facts"))
    assert_time showcase.folded.total, browser.text("#status")
    %w[cpu wall gvl-wait gvl-blame gc].each { assert_time showcase.folded(metric: _1).total, tile(_1) }
    assert browser.call("isDisabled", "#metrics [value=alloc]")
    assert_operator colours_on("#flame-canvas"), :>, 4
    assert_operator colours_on("#lane-canvas"), :>, 4
  end

  def test_a_click_zooms_and_the_link_restores_it
    view showcase, frames: "ruby"
    browser.call("mouse.click", *find_frame("Show#descend"))
    status = browser.text("#status")

    assert_match(/\AShow#descend: /, status)
    assert_time showcase.ruby_stacks.with("Show#descend").total, status
    assert_share showcase.ruby_stacks.share("Show#descend"), status
    assert find_frame("Show#descend", [0.99]), "it takes the whole width"
    view showcase, **fragment

    assert_equal status, browser.text("#status")
    browser.press "Escape"

    assert_match(/\Aall: /, browser.text("#status"))
  end

  def test_the_keyboard_walks_the_inverted_graph_from_the_hottest_leaf
    view showcase, frames: "ruby"
    browser.press "2", "ArrowDown", "Enter"
    leaves = showcase.ruby_stacks.group_by { |stack, _| stack.last }.transform_values { _1.sum(&:last) }

    assert_equal leaves.key(leaves.values.max), browser.text("#status")[/\A(.*?): /, 1]
    assert_time leaves.values.max, browser.text("#status")
    assert_equal %i[frames view zoom], fragment.keys.sort
  end

  def test_search_counts_a_recursive_stack_once
    view showcase
    browser.press "/"
    browser.call("keyboard.type", "Show#(descend|crunch)")
    pattern = /Show#(descend|crunch)/

    assert_share showcase.folded.share(pattern), browser.text("#matched")
    assert_time showcase.folded.with(pattern).total, browser.text("#matched")
  end

  def test_dragging_a_range_narrows_every_view
    view showcase, frames: "ruby"
    browser.drag browser.point("#overview", 0.3, 20), browser.point("#overview", 0.7, 20)
    range = chosen_range

    range.values.zip([0.3, 0.7]) { |time, at| assert_in_delta at, Float(time) / timeline_s, 0.005 }
    %w[cpu wall].each { assert_time showcase.folded(metric: _1, **range).total, tile(_1) }
    assert_time showcase.folded(**range).total, browser.text("#status")
    browser.press "3"

    assert_table showcase.ruby_stacks(**range)
  end

  def test_a_wait_leads_to_the_stack_that_held_the_lock
    view showcase, frames: "ruby"
    browser.call("mouse.click", *find_long_wait("napper"))
    text = browser.text("#wait-text")

    assert_match(/\Anapper \(tid \d+\) waited .* in Show#nap_while\. Held by hog \(tid \d+\) for /, text)
    assert(recorded_waits.any? { (_1 - E2E::Browser.times(text).first).abs < _1 * 0.0051 }, text)
    browser.call("fill", "#search", "Show#crunch")

    assert_operator Float(browser.text("#matched")[/([\d.]+)%/, 1]), :>, 80, "#{text} #{fragment}"
    browser.press "Escape", "Escape", "w"

    assert_time recorded_waits.max, browser.text("#wait-text")[/waited .*/]
  end

  def test_the_call_graph_shows_callers_and_callees
    view showcase, frames: "ruby", view: "methods"
    browser.click "#methods td button:text-is('Workload.spin')"
    stacks = showcase.ruby_stacks
    callers = browser.texts("#callers .name").zip(browser.texts("#callers .figure")).to_h

    assert_equal %w[Show#crunch Show#descend Show#odd], callers.keys.sort
    callers.each { |name, figure| assert_time stacks.with_run(name, "Workload.spin").total, figure }
    browser.click "#callers button:has-text('Show#descend')"

    assert_time stacks.with("Show#descend").total, browser.text("#graph .centre")
    assert_time stacks.with_run("Show#descend", "Show#descend").total,
                browser.text("#callees button:has-text('Show#descend') .figure")
  end

  def test_every_switch_and_filter_agrees_with_report
    rails = E2E::Synthetic.recording(:rails, 1500)
    view rails, view: "methods"
    label = browser.texts("#label option").last
    [{ frames: "all" }, { frames: "ruby", metric: "gvl-blame" }, { metric: "wall", label: }].each do |options|
      view rails, view: "methods", **options

      assert_table rails.folded(**options)
    end

    view rails
    browser.call("selectOption", "#process", { label: "puma: cluster worker 1 (pid 4300)" })

    assert_time rails.folded(pid: 4300).total, tile("cpu")
    browser.click "#lane-names button:has-text('(tid 4302)')"

    assert_time rails.folded(thread: 4302, metric: "gvl-wait").total, tile("gvl-wait")
    browser.call("goBack")
    browser.await("document.querySelector('#thread').value === '-1'")

    assert_time rails.folded(pid: 4300).total, tile("cpu")
  end

  def test_call_sites_split_a_method_and_groups_split_the_root
    view showcase, frames: "ruby", view: "methods", search: "^Show#prepare"
    browser.press "l"
    sites = showcase.ruby_stacks(lines: true)

    assert_operator rows.size, :>, 1
    rows.each { |_, total, name| assert_time sites.with(/\AShow#prepare \(.*:#{name[/:(\d+)\)/, 1]}\)/).total, total }
    view showcase, by: "thread", view: "methods", search: "^hog "

    assert_time showcase.folded(thread: "hog").total, rows.first[1]
  end

  def test_folding_keeps_the_total_and_the_applications_frames
    rails = E2E::Synthetic.recording(:rails, 1500)
    view rails, view: "methods", search: "^Issue#", sort: "total"
    totals = rows.first(20).to_h { |_, total, name| [name, total] }
    browser.press "g"

    assert_equal(totals, rows.to_h { |_, total, name| [name, total] }.slice(*totals.keys))
    browser.call("fill", "#search", "Middleware#step_[0-9]_0$")

    assert_equal(["Rack::Middleware#step_0_0"], rows.map { _1[2] })
    assert_match(/100\.0%/, rows.first[1])
  end

  def test_a_chain_opens_on_a_click
    view E2E::Synthetic.recording(:rails, 1500)
    first, second = [1.5, 2.5].map { browser.point("#flame-canvas", 0.5, _1 * ROW) }

    refute_equal "Rack::Middleware#step_1_0", tooltip(second).first
    assert_includes tooltip(first), "↳ Rack::Middleware#step_1_0"
    browser.call("mouse.click", *first)

    assert_equal "Rack::Middleware#step_1_0", tooltip(second).first
  end

  def test_a_diff_shows_both_sides_of_a_method
    before = record_workload("showcase", 0.2)
    pf2!("diff", before, showcase, "--absolute", "-o", tmp("diff.html"))
    browser.view tmp("diff.html"), search: "Show#crunch"
    sides = browser.text("#matched").split("→")

    [before, showcase].zip(sides) { |recording, text| assert_time recording.folded.with("Show#crunch").total, text }
    browser.press(*%w[2 3 g 1 ArrowDown Enter])

    assert_match(/→/, browser.text("#status"))
  end

  def test_hostile_names_stay_text
    view showcase, view: "methods", search: "Show#odd"

    assert_equal "#{MARKUP}.rb:1", rows.first.last
    assert(browser.texts("#thread option").any? { _1.start_with?(MARKUP) })

    view E2E::Synthetic.recording(:hostile), view: "methods"

    assert_empty HOSTILE_NAMES - rows.map { _1[2] }
    assert_includes browser.texts("#label option"), "key=#{MARKUP}"
    assert_includes browser.call("title"), MARKUP
    browser.press(*%w[4 w 2 ArrowDown Enter 1 l])

    assert_equal 0, browser.evaluate("document.images.length")
  end

  def test_the_policy_stops_a_script_or_a_request_that_got_in
    page = tmp("changed.html")
    File.write(page, File.read(export(showcase, "html")).sub("<main>", "\\0<script>document.title = 'ran'</script>"))
    browser.view page

    assert_match(/script-src/, browser.call("takeProblems").join)
    assert_equal "refused", browser.evaluate("fetch('data:,').then(() => 'sent', () => 'refused')")
    assert_match(/default-src 'none'/, browser.call("takeProblems").join)
  end

  def test_empty_and_deepest_recordings_and_a_mangled_link_work_in_every_view
    view E2E::Synthetic.recording(:empty), metric: "x", thread: 9, from: 5, to: 2, zoom: "a.b", wait: "1.1", by: "%"
    browser.press(*%w[2 3 4 1 m f l g w + ArrowDown Enter t t])

    assert_match(/Nothing to show/, browser.text("#empty"))

    view E2E::Synthetic.recording(:deepest)
    browser.evaluate "document.querySelector('#flame').scrollTop = 1e9"
    height = browser.evaluate("document.querySelector('#flame').clientHeight")
    browser.call("mouse.click", *browser.point("#flame", 0.5, height - (ROW * 1.5)))

    assert_equal "Deep#pong: 10 ms (100% ±100), self 10 ms (100% ±100)", browser.text("#status")
    browser.press(*%w[2 4 3])

    assert_equal([["10 ms 100% ±100"] * 2, ["0 s 0% ", "10 ms 100% ±100"]], rows.map { _1.first(2) })
  end

  private

  # As --from and --to take it.
  def chosen_range
    fragment.slice(:from, :to).transform_values do |clock|
      format("%.9f", Time.iso8601(clock) - unix_start_of(showcase))
    end
  end

  # Self, total, name and source.
  def rows = browser.texts("#methods td").each_slice(4).to_a

  def tooltip(point)
    browser.call("mouse.move", *point)
    browser.texts("#tooltip p")
  end

  def find_frame(name, columns = [0.75, 0.85, 0.65, 0.5, 0.25])
    points = columns.product([*1..12]).lazy.map { |x, row| browser.point("#flame-canvas", x, (row + 0.5) * ROW) }
    points.find { tooltip(_1).first == name }
  end

  # It reaches to the end of the last span.
  def timeline_s
    last = showcase.sql("SELECT max(start + duration) / 1e9 AS stop FROM span").first
    [showcase.summary[:duration_s], last[:stop]].max
  end

  def recorded_waits = showcase.sql("SELECT duration FROM gvl_interval WHERE is_wait").map { _1[:duration] / 1e3 }

  # The middle one: the first and the last also cover the start and the end of the holder's thread.
  def find_long_wait(name)
    waits = showcase.sql(<<~SQL)
      SELECT gvl_interval.start + duration / 2 AS time FROM gvl_interval JOIN thread ON thread.id = thread
      WHERE is_wait AND name = '#{name}' AND duration > 50e6 ORDER BY time
    SQL
    lane = browser.texts("#lane-names > *").index { _1.start_with?(name) }
    across = waits[waits.size / 2][:time] / 1e9 / timeline_s
    browser.point("#lane-canvas", across, (lane + 0.5) * LANE).tap { assert_match(/It waited /, tooltip(_1).join) }
  end

  def colours_on(canvas)
    browser.evaluate(<<~JS)
      ((c) => new Set(new Uint32Array(c.getContext("2d").getImageData(0, 0, c.width, c.height).data.buffer)).size)(
        document.querySelector(#{canvas.to_json}))
    JS
  end

  def assert_table(folded)
    names = rows.map { _1[2] }
    rows.select { names.count(_1[2]) == 1 }.first(3).each do |own, total, name|
      frame = /\A#{Regexp.escape(name)}(_\[[jk]\])?\z/

      assert_time folded.with_leaf(frame).total, own if folded.with_leaf(frame).total.positive?
      assert_time folded.with(frame).total, total
      assert_share folded.share(frame), total
    end
    refute_empty names
  end
end
