# frozen_string_literal: true

require_relative "../e2e/support/push_server"
require_relative "support/redmine"

module Bench
  # An agent runs for months, so its goal is for the time after its tick has settled. Its first periods are shown too.
  class Agent < Part
    include Redmine

    TITLE = "The agent's defaults on Redmine, by whole periods of 10 s"
    PERIOD = 10
    SETTLING_PERIODS = 3

    def run
      server = E2E::PushServer.new
      sinks = { "--dir" => -> { E2E.directory("agent") }, "--pyroscope" => -> { server.url } }
      with_redmine do |pids|
        sinks.each do |option, value|
          turns = beside_release("agent #{option}") { costs_by_period(_1, pids, option, value.call) }
          compare(option, turns.transform_values(&:call))
        end
      end
    ensure
      server&.close
    end

    private

    def compare(option, periods)
      cost_table(periods.transform_keys { "#{_1}, at first" }.transform_values { _1.first(SETTLING_PERIODS) })
      settled = periods.transform_values { _1.drop(SETTLING_PERIODS) }
      cost_table settled
      goal "agent #{option} / the last release's", settled.values.map { cores(_1) }.reduce(:/), at_most: 0.5
    end

    def costs_by_period(program, pids, *sink)
      agent = start_profiler("agent", *target(pids), *sink, program:, env: { "no_proxy" => "127.0.0.1" })
      sleep settling
      Array.new(SETTLING_PERIODS + ROUNDS) { our_cost(agent, pids, 19) { sleep PERIOD } }.tap { agent.stop }
    end
  end
end
