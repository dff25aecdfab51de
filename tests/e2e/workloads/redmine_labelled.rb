# frozen_string_literal: true

# Loaded before Redmine: adds the middleware as an application would, and reports each action's CPU and wall time by
# the thread's own clocks.

require "#{ENV.fetch('REDMINE_ROOT')}/config/application"
require_relative "../../../gem/lib/pf2/bpf"
require_relative "../support/workload"

Rails.application.config.middleware.use Pf2::BPF::Middleware, authorize: ->(env) { env["HTTP_X_KEY"] == "right" }

# Rails calls these two around each action.
module ActionClock
  def self.start(*)
    Thread.current[:began] = [Workload.cpu_time, Workload.now]
  end

  def self.finish(_name, _id, payload)
    cpu, wall = Thread.current[:began]
    Workload.report(endpoint: payload[:params].values_at("controller", "action").join("#"),
                    cpu: Workload.cpu_time - cpu, wall: Workload.now - wall)
  end
end

ActiveSupport::Notifications.subscribe("process_action.action_controller", ActionClock)
