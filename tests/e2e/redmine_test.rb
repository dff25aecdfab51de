# frozen_string_literal: true

require "socket"
require_relative "support/helper"
require_relative "support/client"

# The main job on a real application: Redmine on Puma, two workers of five threads under load, and no option but -o.
class RedmineTest < E2E::Test
  SECONDS = 30
  APP = File.join(E2E::ROOT, "scripts/redmine-app")
  PAGES = { "issues#index" => "/issues", "issues#show" => "/issues/1", "projects#index" => "/projects",
            "welcome#index" => "/" }.freeze

  def test_samples_are_whole_and_named_and_none_is_lost
    samples = recording.samples
    note_figure "samples", samples

    assert_operator samples[:taken], :>, 30 * SECONDS
    assert_equal 0, samples[:lost]
    assert_operator samples[:truncated] + samples[:unresolved], :<=, 0.001 * samples[:taken]
  end

  def test_master_and_both_workers_are_found_and_their_time_is_in_rails
    stacks = recording.ruby_stacks

    assert_equal 3, recording.processes.size
    assert_equal(2, recording.processes.count { _1[:command].include?("cluster worker") })
    assert_operator stacks.share("Rails::Engine#call"), :>, 0.9, stacks.to_s
    refute_empty stacks.with("IssuesController#index").with("SQLite3::Statement#step")
  end

  def test_summary_names_the_gvl_and_the_code_that_holds_it
    processes = recording.processes
    blame = recording.ruby_stacks(metric: "gvl-blame")

    assert_operator processes.sum { _1[:gvl_wait_s] }, :>, processes.sum { _1[:cpu_s] }
    assert_operator blame.share("Rails::Engine#call"), :>, 0.9, blame.to_s
    assert_match(/GVL/, recording.report)
  end

  def test_native_stacks_reach_the_threads_first_frame
    stacks = recording.folded(frames: "all")
    note_figure "first frames", stacks.group_by { |stack, _| stack.first }.transform_values { _1.sum(&:last) }

    assert_operator recording.samples[:native_incomplete], :<=, 0.01 * recording.samples[:taken]
    assert_operator stacks.share("[truncated]"), :<=, 0.01
  end

  def test_sqlites_functions_are_below_the_method_that_steps
    stacks = recording.folded.with("sqlite3_step").with("SQLite3::Statement#step")

    refute_empty stacks.with("sqlite3VdbeExec")
    assert_equal stacks.total, stacks.with_run("SQLite3::Statement#step", /\Asqlite3_native\.so/, "sqlite3_step").total
  end

  def test_each_endpoint_has_the_clients_count_and_median
    require_root
    execute!(APP, "install")
    port = TCPServer.open("127.0.0.1", 0) { _1.addr[1] }
    server = start(APP, "serve", port, env: { "TMPDIR" => tmp })
    execute!(APP, "requests", port, 10)
    client = E2E::Client.new(port)
    pages = (PAGES.to_a * 11).shuffle
    served = record_while("-p", server.pid) { client.run(pages) }

    assert_equal client.counts, served.summary[:endpoints].to_h { _1.values_at(:name, :count) }
    times = times_by_name(served, pages.map(&:first))
    served.summary[:endpoints].each { assert_times client.times[_1[:name]], times[_1[:name]], _1 }
  end

  private

  def times_by_name(served, names)
    times = served.sql("SELECT duration / 1e9 AS s FROM interval WHERE kind = 3 ORDER BY start").map { _1[:s] }
    names.zip(times).group_by(&:first).transform_values { _1.map(&:last) }
  end

  # Request by request: of so few, one at which the client wakes late can move its median across a gap.
  def assert_times(clients, recorded, row)
    errors = clients.zip(recorded).map { |truth, time| (truth - time).abs }
    note_figure row[:name], "#{row[:p50_s]} for #{E2E.median(clients)}"

    assert_in_delta E2E.median(recorded), row[:p50_s], 1e-6, row[:name]
    assert_operator E2E.median(errors), :<=, [0.003, 0.1 * E2E.median(clients)].max, row[:name]
  end

  def recording
    shared(:recording) do
      require_root
      env = { "DURATION" => SECONDS, "CONNECTIONS" => 10, "PF2_BPF" => E2E::PROGRAM,
              "PORT" => TCPServer.open("127.0.0.1", 0) { _1.addr[1] } }
      script = start(File.join(E2E::ROOT, "scripts/record-redmine"), "-o", tmp("redmine.pf2"),
                     env: env.transform_values(&:to_s))
      Recording.new(tmp("redmine.pf2"), profiler: succeeded(script.wait(timeout: 3 * E2E::PATIENCE)))
    end
  end
end
