# frozen_string_literal: true

require_relative "labels"

module Pf2
  module BPF
    # What the middleware calls a request. Callers choose the path, so only a bounded number of names may come of it.
    module Endpoints
      def self.for_this_app
        defined?(::Rails::Application) ? Rails.new : Paths.new
      end

      # "GET /issues/:id": the method and the first segments of the path, less any that is not a plain word.
      class Paths
        MAX_NAMES = 256
        SEGMENTS = 3
        WORD = /\A(?:[a-z_-]{1,24}(?:\.[a-z]{1,4})?|v\d{1,2})\z/.freeze
        OTHER = "(other)"

        def initialize
          @names = {}
        end

        def name(env)
          segments = "#{env['SCRIPT_NAME'].to_s.b}#{env['PATH_INFO'].to_s.b}".scan(%r{[^/]+}).first(SEGMENTS)
          path = segments.map { |segment| WORD.match?(segment.to_s) ? segment : ":id" }.join("/")
          name = "#{env['REQUEST_METHOD'].to_s[/\A[A-Z]{1,16}\z/]} /#{path}"
          @names[name] || (@names.size < MAX_NAMES ? @names[name] = name : OTHER)
        end
      end

      # "issues#show". The action is not known until the router has run, so the controller labels it.
      class Rails
        OUTSIDE = "(middleware)"

        # The frames have the path of an empty label set, which keeps them out of profiles.
        module Action
          module_eval(<<~'RUBY', Labels::PREFIX, 1) # rubocop:disable Style/EvalWithLocation
            private

            ruby2_keywords def process_action(*)
              Pf2::BPF.with_labels(endpoint: "#{controller_path}##{action_name}") { super }
            end
          RUBY
        end

        def initialize
          ::ActiveSupport.on_load(:action_controller) { |controller| controller.prepend(Action) }
        end

        def name(_env)
          OUTSIDE
        end
      end
    end
  end
end
