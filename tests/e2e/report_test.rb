# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/protobuf"
require_relative "support/synthetic"

# `report` as text, JSON, folded stacks, pprof and OTLP, read back by the programs that people use.
class ReportTest < E2E::Test
  parallelize_me!

  GO = "/usr/bin/go"
  METRICS = %w[cpu wall gvl-wait gvl-blame gc alloc].freeze
  REAL = Recording.new(File.join(__dir__, "recordings/version-1.pf2"))
  # What a terminal would obey: C0 but the newline, DEL and C1.
  CONTROL = /[\u0000-\u0009\u000b-\u001f\u007f-\u009f]/

  def test_totals_agree_across_formats
    [REAL, rails].each do |recording|
      otlp = otlp_stacks(recording)
      METRICS.each do |metric|
        truth = recording.sql("SELECT sum(weight) AS sum FROM weights WHERE metric = '#{metric}'").first[:sum]

        assert_equal truth, pprof_stacks(recording, metric).total, "pprof: #{metric}"
        assert_equal truth, otlp.fetch(metric.tr("-", "_")).total, "OTLP: #{metric}"
        assert_in_delta truth / (metric == "alloc" ? 1 : 1e3), recording.folded(metric:).total, 0.5, metric
      end
    end
  end

  def test_json_totals_are_those_of_the_stacks
    { "cpu" => :cpu_s, "wall" => :wall_s, "gvl-wait" => :gvl_wait_s }.each do |metric, key|
      total = REAL.folded(metric:).total / 1e6

      assert_in_delta total, REAL.processes.sum { _1[key] }, 1e-6, metric
      assert_in_delta total, REAL.processes.flat_map { _1[:threads] }.sum { _1[key] || 0 }, 1e-6, metric
    end
  end

  def test_pprof_and_otlp_hold_the_stacks_of_folded_output
    truth = rails.folded.to_a.map { |stack, weight| [stack.map { _1.sub(/_\[[jk]\]\z/, "") }, weight * 1000] }

    assert_equal Folded.new(truth).summed, pprof_stacks(rails, "cpu").summed
    assert_equal Folded.new(truth).summed, otlp_stacks(rails).fetch("cpu").summed
  end

  def test_go_tool_pprof_shows_lines_mappings_and_labels
    build_id = REAL.sql("SELECT build_id FROM module WHERE path LIKE '%libruby%'").first[:build_id]

    assert_match(/ Shop#forecast app.rb:5$/, go_pprof(REAL, "-top", "-lines", "-nodefraction=0"))
    assert_match(/libruby\S+ #{build_id}/, go_pprof(REAL, "-raw"))
    assert_match(/endpoint:.*\n.*: report$/, go_pprof(REAL, "-tags"))
    assert_includes pprof_stacks(REAL, "cpu").frames, "<main>"
  end

  def test_pprof_follows_by_and_inverted
    stacks = pprof_stacks(rails, "cpu", by: "label:endpoint", inverted: true, frames: "ruby")

    assert_equal rails.ruby_stacks(by: "label:endpoint", inverted: true).summed.transform_values { _1 * 1000 },
                 stacks.summed
  end

  def test_protoc_decodes_otlp
    text = protoc(REAL.report(format: "otlp"), "Request")

    assert_match(/key: "process.pid"\s+value {\s+int_value: 16\s/, text)
    assert_match(/key: "service.name"\s+value {\s+string_value: "ruby"/, text)
    dictionary = protoc(E2E::Message.new(REAL.report(format: "otlp").b).all(2).first, "Dictionary")

    assert_includes dictionary, 'string_table: "Shop#forecast"'
    %w[mapping location function attribute stack].each do |table|
      assert_match(/\A#{table}_table {\n}/, dictionary[/^#{table}_table.*/m])
    end
  end

  def test_filters_part_the_whole
    whole = rails.folded(metric: "wall").total
    [[%w[--to 1.234], %w[--from 1.234]], [%w[--pid 4200], %w[--pid 4300]], [%w[--thread puma], %w[--thread main]],
     [%w[--focus Issue#step_9], %w[--ignore Issue#step_9]]].each do |filters|
      parts = filters.map { rails.folded(*_1, metric: "wall").total }

      assert_equal [whole, true], [parts.sum, parts.all?(&:positive?)], filters.inspect
    end
    assert_equal rails.folded(by: "label:endpoint").with("endpoint=wiki#show").total,
                 rails.folded(label: "endpoint=wiki#show").total
  end

  def test_recordings_merge
    assert_in_delta REAL.folded.total + rails.folded.total, REAL.folded(rails.path).total, 1
    assert_equal [10, 16, 4200, 4300], REAL.summary(rails.path)[:processes].map { _1[:pid] }.sort
  end

  def test_each_output_takes_the_format_of_its_ending
    pf2!("report", REAL, *%w[a.txt a.json a.folded a.pb.gz].flat_map { ["-o", tmp(_1)] })

    { "a.txt" => "text", "a.json" => "json", "a.folded" => "folded", "a.pb.gz" => "pprof" }.each do |name, format|
      assert_equal REAL.report(format:).b, File.binread(tmp(name)), name
    end
  end

  def test_bad_usage_is_explained
    { %w[--focus (] => /regular expression/, %w[--from 2 --to 1] => /later than/, %w[--label x] => /KEY=VALUE/,
      %w[-o a.xyz] => /cannot tell the format/, ["-f", "text", "-o", REAL] => /the recording to be read/ }
      .each do |options, message|
      run = pf2("report", REAL, *options)

      assert_equal 2, run.status, options.inspect
      assert_match message, run.stderr
    end
  end

  def test_a_metric_that_was_not_recorded_is_an_error_and_null
    FileUtils.install(REAL.path, tmp("cpu.pf2"), mode: 0o644)
    execute!("sqlite3", tmp("cpu.pf2"), "UPDATE recording SET has_wall = 0, has_gvl = 0; DELETE FROM span")
    process = Recording.new(tmp("cpu.pf2")).process(10)

    assert_match(/no metric wall.*--mode cpu/, pf2("report", tmp("cpu.pf2"), "--metric", "wall").stderr)
    assert_equal [nil, nil, nil], process.fetch_values(:wall_s, :gvl_wait_s, :gvl_method)
    assert_match(/--mode cpu/, process.dig(:unavailable, :gvl))
  end

  def test_hostile_names_cannot_steer_a_terminal_or_break_a_line
    hostile = E2E::Synthetic.recording(:hostile)
    [%W[report #{hostile} --by label:key], %W[report #{hostile} --pid 104], %W[annotate #{hostile} title],
     %W[report #{hostile} -f folded --lines --by process], %W[diff #{hostile} #{REAL}]].each do |arguments|
      text = pf2!(*arguments).stdout

      assert_predicate text, :valid_encoding?
      assert_includes text, "[2J"
      refute_match CONTROL, text
    end
    assert_equal [4] * 9, hostile.folded(by: "thread").stacks.map(&:size)
  end

  def test_hostile_names_come_whole_through_json_pprof_and_otlp
    hostile = E2E::Synthetic.recording(:hostile)
    names = hostile.processes.map { _1[:command] }

    assert_includes names, "line\nbreak\r\ttab"
    assert_includes names, "</script><img src=x onerror=alert(1)><!--"
    assert_equal names.sort, otlp_stacks(hostile)["cpu"].stacks.map(&:last).sort
    assert_equal names.sort, E2E::Pprof.new(hostile.report(format: "pprof")).folded.stacks.map(&:last).sort
    assert_match(/of 90ms total/, go_pprof(hostile, "-top"))
    assert_includes protoc(hostile.report(format: "otlp"), "Request"), "semi;colon"
  end

  def test_an_empty_recording_works_everywhere
    empty = E2E::Synthetic.recording(:empty)

    assert_match(/0 Ruby processes: 0 CPU samples/, empty.report)
    assert_empty empty.processes
    assert_empty empty.folded
    assert_empty otlp_stacks(empty)
    assert_match(/of 0 total/, go_pprof(empty, "-top"))
    assert_match(/0 s in all/, pf2!("annotate", empty).stdout)
    assert_match(/Grew, by self: nothing/, pf2!("diff", empty, empty).stdout)
  end

  def test_a_stack_at_the_depth_limit_is_whole_everywhere
    deepest = E2E::Synthetic.recording(:deepest)
    stack = %w[Deep#ping Deep#pong] * 4096

    assert_equal [stack], deepest.folded.stacks
    assert_equal [stack.reverse], deepest.folded(inverted: true).stacks
    assert_equal [stack], pprof_stacks(deepest, "cpu").stacks
    assert_equal [stack], otlp_stacks(deepest)["cpu"].stacks
    assert_match(/100% +100% +Deep#pong/, deepest.report)
    assert_match(/\+10 ms.* Deep#pong/, pf2!("diff", E2E::Synthetic.recording(:empty), deepest).stdout)
  end

  private

  def rails = E2E::Synthetic.recording(:rails, 400)

  def go_pprof(recording, *arguments, **options)
    File.binwrite(tmp("out.pb.gz"), recording.report(format: "pprof", **options))
    raise E2E::Unavailable, "#{GO} is not installed: it comes with golang-go" unless File.executable?(GO)

    execute!(GO, "tool", "pprof", *arguments, tmp("out.pb.gz"), env: { "HOME" => tmp }).stdout
  end

  # Each trace is its labels, then its weight and leaf, then the callers.
  def pprof_stacks(recording, metric, **options)
    unit = metric == "alloc" ? "count" : "ns"
    text = go_pprof(recording, "-traces", "-unit=#{unit}", "-sample_index=#{metric.tr('-', '_')}", **options)
    traces = text.split(/^-+\+-+\n/).drop(1).map { _1.match(/^ *(\d+)[a-z]*   (.*)/m) }
    Folded.new(traces.map { [_1[2].lines.map(&:strip).reverse, Integer(_1[1])] }.reject { _1.last.zero? })
  end

  def protoc(bytes, message)
    command = [require_command("protoc", package: "protobuf-compiler"), "--decode=otlp.#{message}", "otlp.proto"]
    protos = File.join(E2E::ROOT, "user/report/export/protobuf")
    text, status = Open3.capture2(*command, stdin_data: bytes, binmode: true, chdir: protos)
    assert_predicate status, :success?
    text
  end

  # By metric. It goes by the field numbers of opentelemetry-proto, and not by our own declarations.
  def otlp_stacks(recording)
    request = E2E::Message.new(recording.report(format: "otlp").b)
    strings, stacks = otlp_dictionary(request.messages(2).first)
    profiles = request.messages(1).flat_map { _1.messages(2) }.flat_map { _1.messages(2) }
    profiles.group_by { strings[_1.messages(5).first.number(1)] }.transform_values do |parts|
      Folded.new(parts.flat_map do |profile|
        profile.messages(2).map { [stacks[_1.number(1)], _1.numbers(4).sum * profile.number(6)] }
      end)
    end
  end

  def otlp_dictionary(dictionary)
    strings = dictionary.texts(5)
    functions = dictionary.messages(3).map { strings[_1.number(1)] }
    locations = dictionary.messages(2).map { |location| location.messages(3).map { functions[_1.number(1)] } }
    [strings, dictionary.messages(7).map { |stack| stack.numbers(1).flat_map { locations[_1] }.reverse }]
  end
end
