# frozen_string_literal: true

module E2E
  # Ends a run of several topics with the seconds that each took, so that it is plain where CI's time goes.
  class Timing < Minitest::AbstractReporter
    def initialize
      super
      @seconds = Hash.new(0)
    end

    def record(result) = @seconds[result.klass] += result.time

    def report
      return if @seconds.size < 2

      topics = @seconds.sort_by(&:last).reverse.map { |name, time| "#{name.delete_suffix('Test')} #{time.round}" }
      puts "Seconds: #{topics.join(', ')}"
    end
  end
end

Minitest.extensions << "timing"

def Minitest.plugin_timing_init(_options) = reporter << E2E::Timing.new
