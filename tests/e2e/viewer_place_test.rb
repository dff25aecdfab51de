# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/archives"
require_relative "support/firefox"
require_relative "support/showcase"

# The page keeps its user's place, fits its screen, and leads from a long range to a spike.
class ViewerPlaceTest < E2E::Test
  include E2E::Archives
  include E2E::Showcase

  ROOM_OF_NAMES = <<~JS
    [...document.querySelectorAll('td .name')].map((name) => name.clientWidth / Math.min(name.scrollWidth, 200))
  JS
  # The first blue pixel near the top of the strip of CPU time, as a share of its width.
  PLACE_OF_SPIKE = <<~JS
    (() => { const canvas = document.querySelector('#history-canvas'), { width } = canvas;
             const row = canvas.getContext('2d').getImageData(0, 22, width, 1).data;
             return [...Array(width).keys()].find((x) => row[4 * x + 2] > row[4 * x] + 100) / width; })()
  JS

  def teardown
    browser.call("setViewportSize", { width: 1440, height: 900 })

    assert_empty browser.call("takeProblems"), "the page logged an error or made a request"
  end

  def test_a_zoom_becomes_the_focus_of_every_view
    [%w[2], %w[3], %w[g], %w[l 2 1]].each do |keys|
      view shop, frames: "ruby", chains: 0
      browser.press(*%w[ArrowDown] * 3, "ArrowRight", "Enter")
      zoomed = browser.text("#status")[/\A(.*?): /, 1]
      browser.press(*keys)

      assert_equal "Only the part of #{zoomed}", browser.text("#focus-text")
      assert_time shop.folded.with(zoomed).total, tile("cpu")
    end
    browser.press "Escape"

    assert_time shop.folded.total, tile("cpu")
  end

  def test_the_call_graph_stays_on_its_method_under_call_sites
    view shop, view: "graph"
    method = browser.text("#graph strong")
    browser.press "l"

    assert_match(/\A#{Regexp.escape(method)} \(/, browser.text("#graph strong"))
    browser.press "l"

    assert_equal method, browser.text("#graph strong")
  end

  def test_the_longest_wait_is_of_the_range_and_the_label
    label = rails.report(format: "folded", by: "label:endpoint")[/^endpoint=[^;]*/]
    view rails, label:, from: clock_of(rails, 1), to: clock_of(rails, 2)
    browser.press "w", "w"
    thread, start = fragment[:wait].match(/\A(\d+).*@(.*)/).captures
    start = Time.iso8601(start) - Time.iso8601(clock_of(rails, 0))

    assert_includes 0.9..2, start
    refute_empty rails.folded(metric: "wall", label:, thread:, from: start, to: start + 0.05)
  end

  def test_back_undoes_a_search_alone_and_a_link_keeps_an_opened_chain
    view rails
    browser.press "ArrowDown", "Enter"
    opened = [fragment, browser.evaluate("document.querySelector('#flame-height').style.height")]
    browser.press "/", "a", "b", "Enter"
    browser.call("goBack")

    assert_equal [%i[open], opened.first], [fragment.keys, fragment]
    view rails, **fragment

    assert_equal opened.last, browser.evaluate("document.querySelector('#flame-height').style.height")
  end

  def test_a_name_or_a_place_is_searched_as_it_stands
    { "Shop#price" => "Shop#price", ".../shop.rb:22" => "Shop#price",
      "Shop#(price|none)" => "Shop#price" }.each do |search, name|
      view(shop, search:)

      assert_time shop.folded.with(name).total, browser.text("#matched")
    end
    %w[Shop#prices? Shop#+].each do |search|
      view(shop, search:)

      assert_match(/\A0 s/, browser.text("#matched"))
    end
  end

  def test_a_link_names_the_same_thread_and_time_in_a_page_that_begins_later
    view shop
    browser.call("selectOption", "#thread", { label: "exporter (tid 4202)" })
    browser.drag browser.point("#overview", 0.55, 20), browser.point("#overview", 0.62, 20)
    chosen = [fragment, tile("cpu")]
    browser.view export(shop, "html", "--thread", "exporter", "--from", "15s"), **fragment

    assert_equal ["4202.2", chosen.last], [chosen.first[:thread], tile("cpu")]
    browser.view export(shop, "html", "--thread", "web"), **fragment

    assert_match(/link's thread is not in this page/, browser.text("#focus-text"))
  end

  def test_names_show_on_a_narrow_screen
    [1024, 683].product([export(rails, "html"), diff_page]) do |width, page|
      browser.call("setViewportSize", { width:, height: 700 })
      browser.view page, view: "methods"
      room = browser.evaluate(ROOM_OF_NAMES)

      assert_operator room.min, :>=, 0.99, "at #{width} px"
    end
  end

  def test_the_flame_graph_has_room_on_a_low_screen
    browser.call("setViewportSize", { width: 1366, height: 650 })
    view rails
    rows = "Math.floor((innerHeight - document.querySelector('#flame').getBoundingClientRect().top) / 18)"

    assert_operator browser.evaluate(rows), :>=, 17
    browser.press "w"

    assert_operator browser.evaluate(rows), :>=, 17
  end

  def test_the_worst_advice_shows_and_groups_are_the_roots_of_an_inverted_graph
    file = tmp("uneven.pf2").tap { FileUtils.cp(rails.path, _1) }
    execute!("sqlite3", file, "UPDATE span SET state = 0, gvl_wait = 0 WHERE state = 2 AND thread < 3")
    view E2E::Recording.new(file), view: "inverted", by: "thread"
    browser.press "ArrowDown"

    assert_match(/\AProcess 4300\. The GVL/, browser.texts("#advice summary").grep(/GVL causes/).first)
    assert_match(/\Apuma srv tp \d+ \(tid \d+\): /, browser.text("#status"))
  end

  def test_a_diff_names_its_sides_switches_frames_and_puts_chance_last
    browser.view diff_page, view: "methods"
    browser.press "l", "m", "4", "t"
    names = browser.texts("td .name")

    assert_match(/Before: .* 14:02:00 to 14:03:00 .*After: .* 14:03:00 to 14:04:00 /, browser.text("#facts"))
    assert_equal ["Export#all", { view: "methods" }], [names.first, fragment]
    assert_match(/~/, browser.texts("#methods td:first-child").grep_v(/\A0 s/).last)
    refute_match(/timeline|call graph/, browser.evaluate("(help.showModal(), [help.innerText, help.close()][0])"))
    browser.call("selectOption", "#frames", "woven")

    assert_equal %w[memcpy], browser.texts("td .name") - names
  end

  def test_a_cut_file_says_so
    page = File.read(export(rails, "html"))
    File.write(tmp("cut.html"), page[0, page.index('id="recording"') + 500])
    browser.visit tmp("cut.html")
    browser.await("/Cannot show.*cut short/.test(document.querySelector('#subtitle').textContent)")

    refute_empty browser.call("takeProblems")
  end

  def test_keys_work_after_a_menu_and_a_sleeper_points_to_wall_time
    sleeper = export(shop, "html", "--thread", "exporter", "--to", "10s")
    browser.view sleeper
    browser.click "#empty button"
    browser.call("focus", "#frames")
    browser.press "2"

    assert_equal({ view: "inverted", metric: "wall" }, fragment)
    assert_match(/no CPU was seen.*--metric wall/,
                 File.read(export(shop, "svg", "--thread", "exporter", "--to", "10s")))
  end

  def test_the_svgs_search_ignores_case_until_there_is_a_capital
    browser.visit export(shop, "svg")
    browser.call("answerPrompts", "export#all")
    browser.press "/"

    assert_in_delta 100 * shop.folded.share("Export#all"), Float(browser.text("#search")[/([\d.]+)%/, 1]), 0.51
  end

  def test_a_spike_in_an_hour_is_found_from_the_page_alone
    browser.view serve_history
    spike = browser.evaluate(PLACE_OF_SPIKE)
    navigating { browser.drag(*[spike + 0.001, spike + 0.004].map { browser.point("#history-canvas", _1, 25) }) }
    browser.press "3"

    assert_equal "Export#all", browser.texts("td .name").first
    navigating { browser.click "#history-compare" }
    browser.press "3"

    assert_match(/\A\+(1[89]|2[01])(\.\d)? s .*Export#all/, browser.text("#methods tbody tr"))
    assert_empty browser.call("takeProblems").grep_v(%r{\Ahttp://127\.0\.0\.1:\d+/\h+/\?from=})
  end

  def test_the_pages_work_in_firefox
    E2E::Firefox.open(self) do |firefox|
      firefox.view "file://#{export(shop, 'html')}#frames=ruby"
      firefox.press E2E::Firefox::DOWN * 3, E2E::Firefox::ENTER, "3"

      assert_equal "Only the part of Export#all", firefox.text("#focus-text")
      assert_time shop.folded.with("Export#all").total, firefox.text("#methods td")
      firefox.view serve_history

      assert_in_delta 200.0 / 360, firefox.evaluate(PLACE_OF_SPIKE), 0.002
    end
  end

  def test_a_heap_opens_holder_by_holder
    workload = start_workload("holding").tap(&:next_report)
    pf2!("heap", "-p", workload.pid, "-o", tmp("heap.html"))
    browser.view tmp("heap.html")
    browser.click ".holders summary"
    browser.await("document.querySelector('.holders .holders')")

    assert_match(/Shelf::STORE \(Hash\) 60,000 String, 30,000 Kept0/, browser.text(".holders"))
    assert_includes browser.texts("#heaps td"), "Kept0"
  end

  private

  def serve_history
    start_pf2("serve", rolled, "--listen", "127.0.0.1:0").tap { _1.wait_for(/Firefox/) }.stdout[/http:\S+/]
  end

  def rails = E2E::Synthetic.recording(:rails, 2000)

  def shop
    E2E.once(:shop) do
      path = File.join(E2E.directory("shop"), "shop.pf2")
      pf2!("report", windows, "--from", "14:03Z", "--to", "14:04Z", "-o", path)
      E2E::Recording.new(path)
    end
  end

  def diff_page = tmp("diff.html").tap { pf2!("diff", rolled, "--after", "14:03..14:04", "-o", _1, env: UTC) }

  def navigating
    search = browser.evaluate("location.search")
    yield
    browser.await("location.search !== #{search.to_json} && document.body && 'ready' in document.body.dataset")
  end
end
