# frozen_string_literal: true

require_relative "bpf/version"
require_relative "bpf/errors"
require_relative "bpf/labels"
require_relative "bpf/middleware"
require_relative "bpf/output"
require_relative "bpf/session"

module Pf2
  # Profiles this process from the outside, with the pf2-bpf program, and labels its samples.
  module BPF
    @lock = Mutex.new
    @session = nil

    class << self
      # Profiles all threads while the block runs, and returns the Profile. However the block ends, the profile is
      # written to +out+. Takes the arguments of both +start+ and +stop+.
      def profile(out: nil, format: nil, metric: nil, labels: nil, **sampling)
        raise ArgumentError, "block required" unless block_given?

        output = Output.new(out: out, format: format, metric: metric, labels: labels)
        session = begin_session(Sampling.new(**sampling).tap { |chosen| chosen.check_metric(metric) })
        begin
          yield
          finish(session, output)
        ensure
          salvage(session, output)
        end
      end

      # Returns once sampling has begun.
      #
      # interval_ms:: the time between samples (9)
      # time_mode::   +:cpu+ (the default), or +:wall+ for wall time and the GVL as well
      # scheduler::   accepted for Pf2's sake; it has no effect
      def start(**sampling)
        begin_session(Sampling.new(**sampling))
        true
      end

      # Ends what +start+ began, and returns the Profile. After an ArgumentError, sampling goes on.
      #
      # out::    a path or an IO to write it to
      # format:: one of Output::FORMATS; by default it follows the ending of +out+, else it is +:firefox+
      # metric:: the weight, in formats that have only one; by default that of +time_mode+
      # labels:: keeps only the samples that have all these labels
      def stop(out: nil, format: nil, metric: nil, labels: nil)
        output = Output.new(out: out, format: format, metric: metric, labels: labels)
        session = @session
        (session && finish(session, output)) || raise(Error, "no profile is running: call Pf2::BPF.start first")
      end

      def running?
        @session&.running? || false
      end

      # The labels in force in the calling fiber. A new thread or fiber has none until it is given these.
      def labels
        Labels.current
      end

      private

      # A signal handler may try a lock, but not wait for one.
      def begin_session(sampling)
        raise Busy, "another thread is starting a profile of this process" unless @lock.try_lock

        begin
          raise Busy, "this process is being profiled already: call Pf2::BPF.stop first" if running?

          @session = Session.new(sampling)
        ensure
          @lock.unlock
        end
      end

      # Nil if the session has been stopped, or if this is a child that was forked while it ran.
      def finish(session, output)
        profile = session.stop(output) if session.running?
        output.write(profile) if profile
        profile
      end

      # When the block was left early, no failure of ours may take the place of its exception.
      def salvage(session, output)
        finish(session, output)
      rescue StandardError => e
        warn "pf2-bpf: the profile was not written: #{e.message}"
      end
    end

    # Gives the labels to every sample taken in this fiber while the block runs, and returns the block's value.
    # Its own frame has the path of an empty label set, which keeps it out of profiles.
    module_eval(<<~RUBY, Labels::PREFIX, 1) # rubocop:disable Style/EvalWithLocation
      def self.with_labels(labels, &block)
        raise ArgumentError, "block required" unless block_given?

        Labels.cache.runner(labels).with_labels(&block)
      end
    RUBY
  end
end
