# frozen_string_literal: true

require_relative "output"

module Pf2
  module BPF
    # A finished profile: +data+ is its bytes in +format+. +samples+ and +lost+ count the process's CPU samples.
    class Profile
      attr_reader :data, :format, :samples, :lost

      def initialize(data:, format:, samples:, lost:, cut:)
        @data = data
        @format = format
        @samples = samples
        @lost = lost
        @cut = cut
      end

      # Whether sampling ended before +stop+, at a limit of time or size.
      def cut?
        @cut
      end

      # Writes to an IO, which stays open, or to a path. A new file is for its owner alone.
      def write(out)
        # @type var out: untyped
        if Output.path?(out)
          File.open(out, "wb", 0o600) { |file| file.write(data) }
        else
          out.write(data)
        end
        self
      end

      def inspect
        "#<#{self.class} #{format}, #{data.bytesize} bytes, #{samples} samples, #{lost} lost#{', cut' if cut?}>"
      end
    end
  end
end
