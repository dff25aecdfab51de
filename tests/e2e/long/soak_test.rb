# frozen_string_literal: true

require_relative "../support/helper"
require_relative "../support/agents"

# The agent with every sink, under churn. Windows of two seconds make twenty minutes count for a hundred.
class SoakTest < E2E::Test
  include E2E::Agents

  SECONDS = Float(ENV.fetch("SOAK_MINUTES", 20)) * 60
  LOOKS = 80

  def bpftool(*arguments) = JSON.parse(execute!(require_command("bpftool"), "--json", *arguments).stdout)

  def bpf_ids(agent, kind)
    Dir["/proc/#{agent.pid}/fdinfo/*"].filter_map do |path|
      File.read(path)[/^#{kind}_id:\s*(\d+)/, 1]&.to_i
    rescue Errno::ENOENT
      nil
    end.uniq
  end

  # Arrays never grow, and an LRU map is meant to fill.
  def map_entries(agent)
    maps = bpf_ids(agent, "map").map { bpftool("map", "show", "id", _1) }
    hashes = maps.select { %w[hash percpu_hash hash_of_maps].include?(_1["type"]) }
    hashes.sum { bpftool("map", "dump", "id", _1["id"]).size }
  end

  def look(agent)
    get(agent, "/debug/pprof/profile?seconds=1").value
    get(agent, "/").value
    status = File.read("/proc/#{agent.pid}/status")
    { memory_kib: status[/^VmRSS:\s*(\d+)/, 1].to_i, threads: status[/^Threads:\s*(\d+)/, 1].to_i,
      descriptors: Dir.children("/proc/#{agent.pid}/fd").size, map_entries: map_entries(agent),
      series: metrics(agent).size, directory_kib: metric(agent, "pf2_recordings_bytes").to_i / 1024 }
  end

  def watch(agent, servers)
    start = E2E.now
    (1..LOOKS).map do |number|
      sleep [start + (SECONDS * number / LOOKS) - E2E.now, 0].max
      servers.each { [_1.requests, _1.accepted].each(&:clear) }
      look(agent)
    end
  end

  # The first quarter is for warming up. Memory is judged by its floor, which a leak raises: the C library's DWARF,
  # some megabytes, comes and goes as new functions are sampled, and moves a median either way.
  def assert_flat(looks, figure, slack)
    quarters = looks.map { _1[figure] }.each_slice(LOOKS / 4).map(&:sort)
    levels = quarters.map { figure == :memory_kib ? _1.first : _1[_1.size / 2] }
    note_figure(figure, "#{levels.join(', ')} by quarter; at most #{quarters.map(&:last).join(', ')}")

    assert_operator levels.last, :<=, levels[1] + slack, figure
  end

  def assert_whole(agent)
    %w[pf2_windows_total pf2_samples_total pf2_flawed_samples_total pf2_lost_total pf2_pushes_total
       pf2_agent_cpu_seconds_total].each { note_figure(_1, metric(agent, _1)) }

    assert_equal 0, metric(agent, "pf2_lost_windows_total")
    assert_operator metric(agent, 'pf2_flawed_samples_total{flaw="unresolved"}'), :<=,
                    metric(agent, "pf2_samples_total") / 100
  end

  def assert_gone(kind, ids)
    refute_empty ids
    wait_until("each BPF #{kind} to go") { !bpftool(kind, "show").map { _1["id"] }.intersect?(ids) }
  end

  def test_memory_descriptors_and_map_entries_are_flat_and_nothing_is_left
    within = pid_namespace
    servers = [serve(E2E::PyroscopeMock.new), serve(E2E::PushServer.new)]
    start_workload("restless", within:, ruby: Rubies["conda-3.4"])
    agent = start_agent("--period", "2s", "--dir", tmp, "--keep", "3M", "--pyroscope", servers[0].url,
                        "--otlp", servers[1].url, within:)
    looks = watch(agent, servers)
    objects = %w[prog map].to_h { [_1, bpf_ids(agent, _1)] }

    assert_whole agent
    assert_equal 0, agent.stop("TERM").status
    objects.each { |kind, ids| assert_gone(kind, ids) }
    assert_empty servers[0].violations
    { threads: 1, descriptors: 8, map_entries: 16, series: 0, directory_kib: 128, memory_kib: 1024 }
      .each { |figure, slack| assert_flat(looks, figure, slack) }
  end
end
