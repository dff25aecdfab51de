# frozen_string_literal: true

module Pf2
  module BPF
    # A profile could not be begun or had.
    class Error < StandardError; end

    # There is no agent to ask, and the program cannot be started with the rights that it needs.
    class Unavailable < Error; end

    # This process is being profiled already, or the agent is at one of its limits. A later try may succeed.
    class Busy < Error; end
  end
end
