# frozen_string_literal: true

module E2E
  # How far chance may move a sampled figure. Every statistical bound of the suite comes from here.
  #
  # A figure's *grain* is its variance for each unit of its size. For independent samples that is the weight of one, so
  # a figure of N samples has a standard error of 1/sqrt(N) of itself. Samples that come evenly do better on work that
  # runs in long stretches: only its two ends are in doubt, which makes a variance of a quarter of a sample for each.
  module Chance
    # One check in 147,000 strays further. The suite makes about 500, and even 1,000 would fail one run in 147.
    STANDARD_ERRORS = 4.5
    MOST_CHECKS = 1000

    # A bound that is a larger part of its truth tells too little.
    WIDEST = 0.75

    # Few samples reach their total by paying off a balance over the next 16 (record/account/time/share.h). What is left
    # at the end has half that variance, in samples, and so gives a figure that much more room.
    BALANCE_VARIANCE = 8

    FEW = 30 # ticks
    STRETCH_VARIANCE = 0.25
    TIME_SLICE = 0.002 # a busy machine cuts long work into stretches of about this many seconds

    @checks = 0

    class << self
      attr_reader :checks

      # `whole` is the exact total that the samples share out, if there is one: a figure near it has little room to
      # stray. The last term is for the long upper tail of a small count.
      def bound(truth, grain, whole = nil)
        @checks += 1
        room = whole ? (1 - truth.fdiv(whole)).clamp(0, 1) : 1
        (STANDARD_ERRORS * Math.sqrt(truth * grain * room)) + (4 * grain)
      end

      # The grain of work that leaves the CPU only when it must, with a sample each `period`.
      def steady_grain(period) = period * [STRETCH_VARIANCE * period / TIME_SLICE, 1].min
    end

    # Assertions on sampled figures. `fraction` is the accuracy that is asked of the profiler; chance can only widen it.
    module Assertions
      # `actual` is within `fraction` of `truth`, or within what chance allows if that is more.
      def assert_sampled(fraction, truth, actual, what, grain:, whole: nil, widest: WIDEST)
        bound = [fraction, Chance.bound(truth, grain, whole) / truth].max

        assert_operator bound, :<=, widest, "#{what} rests on too few samples to be checked: #{actual} for #{truth}"
        assert_within bound, truth, actual, "#{what}, to #{(100 * bound).round(1)}%"
      end

      # The same for the CPU seconds of steady work in `stacks`, which are some of the recording's.
      def assert_cpu(fraction, truth, recording, stacks, what = "CPU seconds")
        assert_sampled fraction, truth, stacks.total / 1e6, what,
                       grain: Chance.steady_grain(recording.grain("cpu")), whole: recording.cpu_s
      end

      # The same for the share of such work in nearly all the CPU time. `points` is a part of the whole.
      def assert_cpu_share(points, truth, share, recording, what)
        whole = recording.cpu_s
        assert_sampled points / truth, truth * whole, share * whole, what,
                       grain: Chance.steady_grain(recording.grain("cpu")), whole:
      end

      # The same for the wall time of a method.
      def assert_wall(fraction, truth, recording, frame, **how)
        seconds = recording.ruby_stacks(metric: "wall").with(frame).total / 1e6
        grain = recording.grain("wall", frame:)
        # A method that few ticks met shows too little of their weights, and one that many met has its own.
        grain = [grain, recording.tick_weight].max if truth < FEW * recording.tick_weight
        assert_sampled(fraction, truth, seconds, "wall time of #{frame}", grain:, **how)
      end
    end
  end
end

Minitest.after_run do
  checks = E2E::Chance.checks
  warn "#{checks} statistical checks" if ENV["PF2_FIGURES"]
  abort "#{checks} statistical checks need more STANDARD_ERRORS in #{__FILE__}" if checks > E2E::Chance::MOST_CHECKS
end
