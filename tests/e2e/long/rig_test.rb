# frozen_string_literal: true

require_relative "../support/helper"
require_relative "../support/rig"

# Rails 8 with PostgreSQL on four servers, and its jobs. The truth is the client's, and the troubles that app.rb plants.
class RigTest < E2E::Test
  include E2E::Rig

  PAGES = { "orders#index" => "/orders", "orders#show" => "/orders/1", "pages#ping" => "/ping",
            "pages#rates" => "/rates", "GET /users/:id" => "/api/users/7", "[rack]" => "/plain" }.freeze

  [%w[puma], %w[puma unix], %w[unicorn], %w[pitchfork unix], %w[falcon]].each do |server, unix|
    define_method "test_counts_medians_and_round_trips_on_#{server}#{'_over_a_unix_socket' if unix}" do
      # Falcon's own calls write over all that a bare Rack application leaves on the stack.
      pages = PAGES.transform_keys { server == "falcon" && _1 == "[rack]" ? "[unnamed]" : _1 }
      recording, client = visit(server, (pages.to_a * 30).shuffle, unix:)
      rows = recording.summary[:endpoints].to_h { [_1[:name], _1] }

      assert_equal client.counts, rows.transform_values { _1[:count] }
      rows.each do |name, row|
        note_figure name, "#{row[:p50_s]} for #{client.median(name)}"

        assert_in_delta client.median(name), row[:p50_s], [0.003, 0.1 * client.median(name)].max, name
      end
      assert_equal [["tcp 127.0.0.1:#{services['RIG_POSTGRES']}", 30 * 41]], trips_of(rows["orders#index"])
    end
  end

  # A database on the thread's own CPU answers before the thread blocks. On an unusual port, it then has no name.
  def test_an_n_plus_one
    recording, = visit("puma", [%w[index /orders]] * 400)
    peer = "tcp 127.0.0.1:#{services['RIG_POSTGRES']}( PostgreSQL)?,"

    assert_finding "round_trips", /orders#index makes 41 round trips .* to #{peer}[^(]* \(#{planted('N+1')}/, recording
  end

  def test_one_slow_query_in_fifty
    assert_finding "tail", /orders#show has a long tail.* 6 of 300 .*PostgreSQL.*#{planted('slow query')}/,
                   visit("puma", (1..300).map { ["show", "/orders/#{_1}"] }, connections: 2).first
  end

  def test_a_pool_that_is_too_small
    assert_finding "pool", /pool is too small.* 5 threads have waited.*#{planted('pool')}/,
                   visit("puma", [%w[stock /stock]] * 200, connections: 5, env: { "RIG_POOL" => "2" }).first
  end

  def test_a_mutex_around_an_http_call
    assert_finding "lock", /ask for it in PagesController#rates \(app.rb:\d+.*Upstream\.get .* for tcp \S+ HTTP/,
                   visit("puma", [%w[rates /rates]] * 100, connections: 4).first
  end

  def test_a_slow_call_under_falcon
    recording, client = visit("falcon", [%w[quote /quote]] * 400, connections: 20)

    assert_finding "fibers", /They wait most in block in Upstream\.get \(app.rb:\d+/, recording
    assert_finding "peer", /pages#quote spends \d+% of its time waiting for tcp 127.0.0.1/, recording
    assert_within 0.15, client.times["quote"].sum,
                  recording.ruby_stacks(metric: "fiber-wait").with("PagesController#quote").total / 1e6
  end

  def test_jobs_are_counted_by_class
    _, address = start_server("puma")
    recording = record_while("-p", start_workers.map(&:pid).join(",")) do
      E2E::Client.new(address).run([%w[enqueue /enqueue]] * 30)
      wait_until("the queues", interval: 0.5) { queued("queue:default", "resque:queue:cleanup").zero? }
      sleep 1
    end
    jobs = recording.summary[:endpoints].to_h { [_1[:name], _1] }

    note_figure "jobs", recording.report[/.*?(?=^  CPU by self)/m]

    assert_equal %w[BriefJob CleanupJob DigestJob FailingJob QuickJob ReportJob].to_h { [_1, 30] },
                 jobs.transform_values { _1[:count] }
    assert_includes 0.2..0.4, jobs.dig("CleanupJob", :p50_s)
    assert_operator jobs.dig("ReportJob", :p50_s), :>=, 0.03
    assert_equal "PostgreSQL", jobs.dig("ReportJob", :peers, 0, :service)
    assert_operator jobs.dig("ReportJob", :peers, 0, :round_trips), :>=, 30
  end

  private

  def start_workers
    workers = %w[sidekiq resque].map { start_rig("work", _1) }
    wait_until("the workers") { workers.all? { File.read("/proc/#{_1.pid}/cmdline").match?(/\A(sidekiq|resque-)/) } }
    workers
  end

  def visit(server, requests, connections: 1, **how)
    child, address = start_server(server, **how)
    client = E2E::Client.new(address)
    [record_while("-p", child.pid) { client.run(requests, connections:) }, client]
  end

  def trips_of(row) = row[:peers].map { _1.values_at(:peer, :round_trips) }

  def queued(*lists) = lists.sum { Integer(execute!("redis-cli", "-p", services["RIG_REDIS"], "llen", _1).stdout) }

  def assert_finding(topic, pattern, recording)
    finding = recording.processes.flat_map { _1[:advice] }.find { _1[:topic] == topic }
    note_figure topic, recording.report[/.*?(?=^  CPU by self)/m]

    assert_match pattern, finding&.fetch(:finding), recording.report
  end
end
