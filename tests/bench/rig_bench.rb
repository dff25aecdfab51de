# frozen_string_literal: true

require_relative "../e2e/support/rig"
require_relative "support/peers"

module Bench
  # What Vernier's signals and hooks take from the application's threads cannot be counted, so it is left out.
  class RigCost < Part
    include E2E::Rig
    include Peers

    TITLE = "Rails 8 with PostgreSQL under YJIT, one Puma process of five threads under load, 99 Hz"
    PAGES = %w[/orders /orders/1 /ping /api/users/7].map { [_1, _1] }.freeze

    def run
      execute!(SCRIPT, "install")
      results = under_load do |pids|
        rounds(**beside_release { ours(pids, program: _1) },
               "pf2-bpf --no-requests" => -> { ours(pids, "--no-requests") },
               "rbspy --nonblocking" => (-> { rbspy(pids) } if rbspy?),
               "Vernier's own thread" => (-> { vernier(pids) } if libraries.any?))
      end
      cost_table results
      costs, released, rbspy, vernier = results.values_at("pf2-bpf", "pf2-bpf, last release", "rbspy --nonblocking",
                                                          "Vernier's own thread")
      show "whole cost / the last release's", cores(costs) / cores(released)
      show "whole cost / that of Vernier's own thread", cores(costs) / cores(vernier) if vernier
      goals_against_rbspy("Rails 8", costs, rbspy)
    ensure
      @postgres&.stop("QUIT")
    end

    private

    def libraries = Dir["#{PEERS}/gems/gems/vernier-*/lib"]

    def under_load
      File.mkfifo(tmp("pipe"))
      env = { "RUBYOPT" => "-r#{workload('vernier_on_demand.rb')}", "VERNIER_PIPE" => tmp("pipe"),
              "VERNIER_LIBRARIES" => libraries.join(":"), "RIG_RUBY" => "conda-3.4" } # rbspy needs its symbols
      server, port = start_server("puma", env:)
      goes_on = true
      load = Thread.new { E2E::Client.new(port).run(PAGES * 25, connections: 4) while goes_on }
      sleep settling
      yield [server.pid]
    ensure
      goes_on = false
      load&.join
    end

    def vernier(pids)
      meter = Meter.new(pids.first)
      others = meter.threads
      File.write(tmp("pipe"), SECONDS + 2)
      sleep 1
      cost = no_tool(pids) { meter.during_of(meter.threads - others) { sleep SECONDS } }
      sleep 2
      cost.tap { _1.own = _1.observed.first }.tap { _1.rate = nil }
    end
  end
end
