# frozen_string_literal: true

# Loaded before Redmine: plants a leak, a trail of events that nobody empties. /collect runs a full collection.

require "#{ENV.fetch('REDMINE_ROOT')}/config/application"

module Audit
  Event = Struct.new(:path, :details)
  TRAIL = [] # rubocop:disable Style/MutableConstant

  Middleware = Struct.new(:app) do
    def call(env)
      return [200, {}, [GC.start.to_s]] if env["PATH_INFO"] == "/collect"

      500.times { TRAIL << Event.new(env["PATH_INFO"].dup, "-" * 200) } # leak
      app.call(env)
    end
  end
end

Rails.application.config.middleware.use Audit::Middleware
