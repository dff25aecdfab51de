# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/agents"
require_relative "support/client"

# Requests, with nothing in the application. The truth is the client's count and clock, and the application's own.
class RequestsTest < E2E::Test
  include E2E::Agents

  parallelize_me!

  NAMES = { "fast" => "pages#fast", "list" => "admin/orders#index", "rare" => "pages#rare", "plain" => "[rack]",
            "missing" => "[no action]", "sinatra" => "GET /users/:id" }.freeze
  FEW = NAMES.keys.to_h { [_1, 3] }.freeze

  Served = Struct.new(:recording, :client, :ports) do
    def endpoints = recording.summary[:endpoints].to_h { [_1[:name], _1] }

    def peer = "tcp 127.0.0.1:#{ports[:database]}"

    def advice = recording.processes.flat_map { _1[:advice] }.to_h { [_1[:topic], _1[:finding]] }
  end

  test_each "each_kind_of_route_is_named_and_counted" do |ruby|
    assert_counts visit(FEW, server: "own", ruby:)
  end

  test_each "requests_of_mn_threads_are_counted", Rubies.named("debian-3.3", "stripped-4.0") do |ruby|
    assert_counts visit(FEW, server: "own", ruby:, env: { "RUBY_MN_THREADS" => "1" }, connections: 2)
  end

  %w[tcp unix].product(%i[keep close pause]) do |transport, style|
    define_method "test_pumas_requests_and_round_trips_are_exact_over_#{transport}_with_#{style}" do
      assert_counts visit(FEW.merge("fast" => 30), transport:, style:, connections: 5)
    end
  end

  def test_an_application_without_routes_goes_by_its_class
    served = visit({ "bare" => 8 })

    assert_equal({ "Pages" => 8 }, served.endpoints.transform_values { _1[:count] })
    refute_empty served.recording.ruby_stacks(metric: "wall", label: "endpoint=Pages").with("Pages#call")
  end

  test_each "dump_shows_each_threads_request" do |ruby|
    assert_dump_shows_requests start_server(server: "own", ruby:)
  end

  test_each "dump_shows_the_requests_of_mn_threads", Rubies.named("debian-3.3", "stripped-4.0") do |ruby|
    assert_dump_shows_requests start_server(server: "own", ruby:, env: { "RUBY_MN_THREADS" => "1" })
  end

  def test_dump_shows_the_requests_of_pumas_threads
    assert_dump_shows_requests start_server
  end

  def test_times_are_the_clients_and_samples_carry_the_endpoint
    served = mixed
    fast, list = served.endpoints.values_at("pages#fast", "admin/orders#index")

    served.endpoints.each do |name, row|
      assert_in_delta served.client.median(name), row[:p50_s], [0.003, 0.1 * row[:p50_s]].max, name
    end
    assert_sampled 0.15, served.recording.truth.dig(:fast, :cpu_s), fast[:cpu_s], "CPU",
                   grain: served.recording.grain("cpu")
    assert_operator list.dig(:peers, 0, :wait_s), :>=, 0.85 * served.recording.truth.dig(:list, :peer_s)
    assert_fast_is_labelled served
  end

  def test_a_thread_that_has_never_used_a_socket_has_the_endpoint_of_its_first_request
    assert_fast_is_labelled visit({ "fast" => 60 }, server: "relay")
  end

  def test_the_wait_for_a_request_is_not_part_of_it
    served = visit({ "fast" => 400 }, server: "pool")
    stacks = served.recording.ruby_stacks(metric: "wall", label: "endpoint=pages#fast")
    timed = served.endpoints["pages#fast"].values_at(:total_s, :queue_s).inject(:-) # by the hooks, with no sample

    assert_fast_is_labelled served
    assert_sampled 0.15, timed, stacks.total / 1e6, "their wall time", grain: served.recording.tick_weight
  end

  def test_the_summary_names_an_n_plus_one_and_a_tail_with_their_lines
    line = File.readlines(File.join(E2E::WORKLOADS, "served.rb")).index { _1.include?("# the line of the query") } + 1

    assert_match(%r{\A.*\n.*\n\n +count +p50 +p90 +p99 +total +Endpoint\n +\d+ .* admin/orders#index },
                 mixed.recording.report)
    assert_match(/#index makes 20 round trips for each request to #{mixed.peer},.*served.rb:#{line}/,
                 mixed.advice.fetch("round_trips"))
    assert_match(/pages#rare has a long tail.* Pages#rare \(.*Kernel#sleep/, mixed.advice.fetch("tail"))
  end

  def test_the_slowest_request_keeps_its_own_profile
    id, took = pf2!("requests", mixed.recording, "--label", "endpoint=pages#rare", "--slowest",
                    2).stdout.match(/^ +(\d+) .*? s +(\d+) ms +pages#rare/).captures
    stacks = mixed.recording.ruby_stacks(metric: "wall", request: id)

    assert_operator Integer(took), :>=, 300
    assert_sampled 0.15, Integer(took) / 1e3, stacks.with("Pages#rare").total / 1e6, "its time",
                   grain: mixed.recording.tick_weight / 4
    assert_empty stacks.with(/\APages#(fast|list)/)
    assert_equal [1], mixed.recording.summary(request: id)[:endpoints].map { _1[:count] }
  end

  def test_nothing_of_a_url_a_header_or_a_query_is_recorded
    refute_match(/hushhush/, File.binread(mixed.recording.path))
  end

  def test_a_peers_time_leaves_out_the_wait_for_the_gvl
    served = visit({ "list" => 2 }, "hog")
    list = served.endpoints.fetch("admin/orders#index")

    assert_operator list[:total_s], :>, 3
    assert_operator list.dig(:peers, 0, :wait_s), :<, 0.15 * list[:total_s]
    assert_operator list[:gvl_wait_s], :>, 0.5 * list[:total_s]
  end

  def test_a_peers_time_leaves_out_waits_for_the_gvl_that_are_shorter_than_a_kernel_tick
    served = visit({ "list" => 30 }, "nibbler")
    least, most = served.recording.truth[:list].values_at(:peer_s, :trip_s)

    assert_includes (0.9 * least)..(1.2 * most), served.endpoints.dig("admin/orders#index", :peers, 0, :wait_s)
  end

  def test_a_local_peers_time_leaves_out_the_wait_for_the_gvl
    list = visit({ "list" => 2 }, "hog", "local").endpoints.fetch("admin/orders#index")

    assert_operator list[:total_s], :>, 3
    assert_operator list.dig(:peers, 0, :wait_s), :<, 0.25 * list[:total_s]
  end

  def test_requests_that_wait_for_a_thread_are_a_finding
    served = visit({ "list" => 24 }, connections: 12, style: :close)
    list = served.endpoints.fetch("admin/orders#index")

    assert_within 0.1, served.client.times.values.flatten.sum, list[:total_s]
    assert_operator list[:queue_s], :>, 0.4 * list[:total_s]
    assert_match(/Requests queue/, served.advice.fetch("queue"))
  end

  def test_no_request_is_lost_or_doubled_between_the_agents_windows
    workload = start_server
    agent = start_agent("-p", workload.pid, "--dir", tmp)
    client = E2E::Client.new(workload.next_report[:address]).run(requests("list" => 60), connections: 2)
    await_metric(agent, "pf2_request_duration_seconds_count", 60)
    buckets = metrics(agent).select { |name, _| name.match?(%r{_bucket.*endpoint="admin/orders#index",le="(0.05|10)"}) }
    agent.stop

    assert_equal [0, 60], buckets.values
    assert_equal client.counts, Recording.new(recordings(tmp)).summary[:endpoints].to_h { _1.values_at(:name, :count) }
  end

  def test_past_their_budget_the_hooks_rest_and_the_count_is_null
    workload = start_workload("chatters")
    recording = record_attached(workload)
    row = recording.summary[:endpoints].first

    assert_nil row[:count]
    assert_includes 1...recording.truth[:requests], row[:seen]
    assert_match(/Note: It uses its sockets so often/, recording.report)
  end

  def test_without_requests_they_are_null
    served = visit({ "fast" => 1 }, options: ["--no-requests"])

    assert_nil served.recording.summary[:endpoints]
    assert_match(/requests were not recorded/, pf2!("requests", served.recording).stderr)
  end

  private

  def mixed = shared(:mixed) { visit({ "fast" => 200, "list" => 20, "rare" => 40 }) }

  def start_server(*more, server: "puma", transport: "tcp", **how)
    start_workload("served", server, transport, *more, flags: server == "puma" ? ["--enable-gems"] : [], **how)
  end

  def requests(counts)
    counts.flat_map { |page, count| Array.new(count) { [NAMES[page], "/#{page}/#{_1}?hushhush"] } }.shuffle
  end

  def visit(counts, *more, style: :keep, connections: 1, options: [], **how)
    workload = start_server(*more, **how)
    ports = workload.next_report
    client = E2E::Client.new(ports[:address], style:)
    recording = record_while("-p", workload.pid, *options) do
      client.run(requests(counts), connections:)
      workload.tell.next_report
    end
    Served.new(recording, client, ports)
  end

  # The third thread has answered its request, and waits for the next on that connection.
  def assert_dump_shows_requests(workload)
    require_root
    port = workload.next_report[:address]
    sockets = %w[fast asleep busy].map do |page|
      TCPSocket.new("127.0.0.1", port).tap do |socket|
        socket.write("GET /#{page}/1 HTTP/1.1\r\nHost: hushhush\r\n\r\n")
        page == "fast" ? socket.gets("ok") : workload.next_report
      end
    end
    threads = JSON.parse(pf2!("dump", "-p", workload.pid, "-f", "json").stdout)["processes"].flat_map { _1["threads"] }
    shown = threads.map { [_1["stack"].to_s[/Pages#\w+/], _1.dig("labels", "endpoint")] }

    assert_equal({ nil => nil, "Pages#asleep" => "pages#asleep", "Pages#busy" => "pages#busy" }.to_set, shown.to_set)
  ensure
    sockets&.each(&:close)
  end

  def assert_fast_is_labelled(served)
    assert_each_request_is_counted served
    assert_equal ["endpoint=pages#fast"],
                 served.recording.ruby_stacks(by: "label:endpoint").with("Pages#fast").stacks.map(&:first).uniq
  end

  def assert_counts(served)
    trips = served.endpoints.transform_values { |row| row[:peers].map { _1.values_at(:peer, :round_trips) } }
    expected = { "admin/orders#index" => [[served.peer, 60]], "pages#rare" => [[served.peer, 3]] }

    assert_each_request_is_counted served
    assert_equal(expected, trips.reject { |_, peers| peers.empty? })
  end

  def assert_each_request_is_counted(served)
    assert_equal served.client.counts, served.endpoints.transform_values { _1[:count] }
  end
end
