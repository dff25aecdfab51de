# frozen_string_literal: true

# Loaded before Redmine: adds the middleware as an application would, and reports each action's CPU and wall time by
# the thread's own clocks.

require "#{ENV.fetch('REDMINE_ROOT')}/config/application"
require_relative "../../../gem/lib/pf2/bpf"
require_relative "../support/workload"

Rails.application.config.middleware.use Pf2::BPF::Middleware, authorize: ->(env) { env["HTTP_X_KEY"] == "right" }

# Just outside the label. Rails' own notification is inside it, and misses the waits for the GVL after its log writes.
module ActionClock
  def process(*)
    cpu = Workload.cpu_time
    wall = Workload.now
    super.tap do
      Workload.report(cpu: Workload.cpu_time - cpu, wall: Workload.now - wall,
                      endpoint: request.path_parameters.values_at(:controller, :action).join("#"))
    end
  end
end

ActiveSupport.on_load(:action_controller) { prepend ActionClock }
