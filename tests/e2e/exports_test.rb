# frozen_string_literal: true

require "cgi"
require_relative "support/helper"
require_relative "support/showcase"

# Each export is opened by the program that it is for, and what that shows is compared with the folded stacks.
class ExportsTest < E2E::Test
  include E2E::Showcase

  FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"

  def test_firefox_profiler_shows_threads_weights_and_markers
    in_firefox_profiler export(showcase, "firefox.json") do |ask, threads|
      functions = ask.call("functions", "--thread", threads.fetch("hog"))[:functions]
      crunch = functions.find { _1[:name] == "Show#crunch" }
      markers = threads.slice("napper", "hog", MARKUP).transform_values { marker_names(ask, _1) }

      assert_in_delta showcase.ruby_stacks.with("Show#crunch").total / 1e3, crunch[:totalSamples], 0.5
      assert_in_delta showcase.folded(thread: "hog").total / 1e3, functions.sum { _1[:selfSamples] }, 0.5
      assert_match(/GVL wait/, markers["napper"].join)
      assert_includes markers["hog"], "GVL held"
      assert_includes markers[MARKUP], "Major GC"
    end
  end

  def test_firefox_profiler_gets_wall_time_with_blocked_time_as_idle
    in_firefox_profiler export(showcase, "firefox.json", "--metric", "wall") do |ask, threads|
      all, active = [["--include-idle"], []].map do |flags|
        ask.call("functions", "--thread", threads.fetch("main"), *flags)[:functions].sum { _1[:selfSamples] }
      end

      assert_in_delta showcase.folded(metric: "wall", thread: "main").total / 1e3, all, 0.5
      assert_operator active, :<, all - 500, "the main thread joins others for a second"
    end
  end

  def test_firefox_frames_have_their_lines_and_categories
    profile = JSON.parse(File.read(export(showcase, "firefox.json")))
    thread = profile["threads"].find { _1["name"] == "hog" }
    frames = thread["frameTable"].then { _1["func"].zip(_1["line"], _1["category"]) }
    _, line, category = frames.find { thread["stringArray"][thread["funcTable"]["name"][_1.first]] == "Show#crunch" }

    assert_match(/spin\(Float/, File.readlines(File.join(E2E::WORKLOADS, "showcase.rb"))[line - 1])
    assert_equal "application", profile["meta"]["categories"][category]["name"]
  end

  def test_firefox_profiler_opens_hostile_empty_and_deepest_recordings
    { hostile: [MARKUP, [10]], empty: ["no samples", []], deepest: ["main", [10]] }.each do |kind, (thread, weights)|
      in_firefox_profiler export(E2E::Synthetic.recording(kind), "firefox.json") do |ask, threads|
        hottest = ask.call("functions", "--thread", threads.fetch(thread))[:functions].first(1)

        assert_equal(weights, hottest.map { _1[:selfSamples] })
      end
    end
  end

  def test_speedscope_shows_a_thread_and_its_weights
    page, *rows = in_speedscope(showcase, "--thread", "hog")
    row = rows.find { _1.include?("Show#crunch") }

    assert_includes page, "hog ("
    assert_time showcase.ruby_stacks.with("Show#crunch").total, row.sub(/m?s/, ' \0 ')
  end

  def test_speedscope_opens_hostile_empty_and_deepest_recordings
    { hostile: MARKUP, empty: "no samples", deepest: "[truncated]" }.each do |kind, text|
      assert_includes in_speedscope(E2E::Synthetic.recording(kind), has_rows: kind != :empty).first, text
    end
  end

  def test_flamegraph_pl_draws_the_folded_stacks
    raise E2E::Unavailable, "flamegraph.pl comes with libdevel-nytprof-perl" unless File.exist?(FLAMEGRAPH)

    [[showcase, "Show#crunch"], [E2E::Synthetic.recording(:hostile), "ends in a number_3"]].each do |recording, name|
      drawn = svg_titles(execute!("perl", FLAMEGRAPH, "--minwidth", 0, export(recording, "folded")).stdout)
      weights = drawn.grep(/\A(all|#{Regexp.escape(name)}) \(/).to_h { [_1[/\A(.*) \(/, 1], _1[/([\d,]+) samples/, 1]] }

      assert_equal({ "all" => recording.folded.total, name => recording.ruby_stacks.with(name).total },
                   weights.transform_values { Integer(_1.delete(",")) })
    end
  end

  def test_dot_draws_methods_and_edges
    texts = dot_texts(showcase, "--frames", "ruby")
    stacks = showcase.ruby_stacks

    assert_time(stacks.total, texts.find { _1.start_with?("CPU: ") })
    assert_time stacks.with("Show#descend").total, texts[texts.index("Show#descend") + 2]

    source = File.read(export(showcase, "dot", "--frames", "ruby"))
    from, to = %w[Show#crunch Workload.spin].map { source[/(m\d+) \[label="#{_1}\\n/, 1] }

    assert_time stacks.with_run("Show#crunch", "Workload.spin").total, source[/#{from} -> #{to} \[label="(.*?)"/, 1]
  end

  def test_dot_draws_hostile_empty_deepest_and_large_recordings
    assert_empty HOSTILE_NAMES - dot_texts(E2E::Synthetic.recording(:hostile))
    assert_includes dot_texts(E2E::Synthetic.recording(:empty)), "CPU: 0 s"
    assert_includes dot_texts(E2E::Synthetic.recording(:deepest)), "total 10 ms (100% ±100)"
    assert_match(/\A60 of \d+ methods/, dot_texts(E2E::Synthetic.recording(:rails, 1500)).grep(/ methods/).first)
  end

  def test_the_svg_zooms_and_searches_on_its_own
    browser.visit export(showcase, "svg", "--frames", "ruby")
    box = "[...document.querySelectorAll('#frames svg')].find((box) => box.textContent.startsWith('Show#crunch ('))"

    assert_time showcase.ruby_stacks.with("Show#crunch").total, browser.evaluate("#{box}.textContent")
    browser.evaluate "#{box}.dispatchEvent(new Event('click'))"

    assert_equal "100%", browser.evaluate("#{box}.getAttribute('width')")
    browser.call("answerPrompts", "descend|crunch")
    browser.press "/"

    assert_share showcase.folded.share(/descend|crunch/), browser.text("#search")
    assert_empty browser.call("takeProblems")
  end

  def test_the_svg_is_well_formed_whatever_it_holds
    hostile, empty, deepest = %i[hostile empty deepest].map do |kind|
      svg_titles(File.read(export(E2E::Synthetic.recording(kind), "svg")))
    end

    assert_empty(HOSTILE_NAMES - hostile.map { _1[/\A(.*) \(/, 1] })
    assert_match(/\Aall \(0 s, [0.]+%\)\z/, empty.join)
    assert_equal 8193, deepest.size
  end

  def test_totals_agree_across_formats
    %w[cpu wall gvl-wait gvl-blame gc].each do |metric|
      folded = showcase.folded(metric:)
      firefox, speedscope, svg = %w[firefox.json speedscope.json svg].map do |ending|
        File.read(export(showcase, ending, "--metric", metric))
      end
      exact = Integer(svg[/data-weight="(\d+)"/, 1])

      assert_in_delta folded.total, exact / 1e3, folded.count, "folded output rounds each line to a microsecond"
      assert_equal(exact, JSON.parse(speedscope)["profiles"].sum { _1["weights"].sum })
      assert_equal exact, (JSON.parse(firefox)["threads"].sum { _1["samples"]["weight"].sum } * 1e6).round
    end
  end

  private

  # Yields a lambda that runs `profiler-cli thread ...`, and the threads' handles by name.
  def in_firefox_profiler(file)
    command = E2E::Browser.node_module(".bin/profiler-cli")
    env = { "PROFILER_CLI_NO_SYMBOLICATE" => "1", "PROFILER_CLI_SESSION_DIR" => E2E.directory("fx") }
    ask = lambda do |*arguments|
      JSON.parse(execute!(command, "thread", *arguments, "--json", env:).stdout, symbolize_names: true)
    end
    # On a busy machine `load` gives up on its daemon, which comes up all the same.
    execute(command, "load", file, "--session", "test", env:)
    wait_until("the Firefox Profiler to load #{file}") { execute(command, "status", env:).success? }
    yield ask, ask.call("list")[:threads].to_h { _1.values_at(:name, :threadHandle) }
  ensure
    execute(command, "stop", "--all", env:) if command
  end

  def marker_names(ask, thread) = ask.call("markers", "--thread", thread)[:byType].map { _1[:markerName] }

  # The text of the page, then of each row, in the view that has a table of methods. The rows are drawn after its head.
  def in_speedscope(recording, *options, has_rows: true)
    browser.visit E2E::Browser.node_module("speedscope/dist/release/index.html")
    browser.call("setInputFiles", "#file", export(recording, "speedscope.json", *options))
    browser.await("document.title.includes(': CPU') && !document.querySelector('#file')")
    browser.press "3"
    browser.await("document.body.textContent.includes('Symbol Name')")
    browser.await("document.querySelectorAll('tr').length > 1") if has_rows
    browser.texts("body, tr")
  ensure
    browser.visit "about:blank"
    browser.call("takeProblems") # it loads its own scripts
  end

  def svg_titles(svg) = xml_texts(svg, "title")

  def dot_texts(recording, *options)
    drawn = execute!(require_command("dot", package: "graphviz"), "-Tsvg", export(recording, "dot", *options))

    assert_empty drawn.stderr
    xml_texts(drawn.stdout, "text")
  end

  def xml_texts(xml, tag)
    File.write(tmp("picture.svg"), xml)
    execute!(require_command("xmllint", package: "libxml2-utils"), "--noout", "--nonet", tmp("picture.svg"))
    xml.scan(%r{<#{tag}\b[^>]*>([^<]*)</#{tag}>}).map { CGI.unescapeHTML(_1.first) }
  end
end
