# frozen_string_literal: true

require_relative "label_cache"

module Pf2
  module BPF
    # Labels are frames. A block runs through a method whose path is PREFIX and then k=v&k=v, and the profiler, which
    # reads the path of every frame anyway, hides that frame and labels what is below it.
    module Labels
      PREFIX = "pf2-bpf-labels:"
      MAX_PATH_BYTES = 1000
      CUT = "%E2%80%A6" # an ellipsis

      class << self
        if defined?(Ractor)
          def cache
            Ractor.current[:pf2_bpf_labels] ||= LabelCache.new
          end
        else
          def cache
            @cache ||= LabelCache.new
          end
        end

        def current
          paths = (caller_locations || []).map { |frame| frame.path.to_s }.select { |path| path.start_with?(PREFIX) }
          paths.reverse.flat_map { |path| decode(path.delete_prefix(PREFIX)) }.to_h
        end

        # The path that spells a Hash of strings. The longest values are cut until it fits.
        def path(labels)
          raise ArgumentError, "a label's key may not be empty" if labels.key?("")

          keys = labels.keys.map { |key| escape(key) }
          room = MAX_PATH_BYTES - PREFIX.size - keys.sum { |key| key.size + 2 } + 1
          raise ArgumentError, "the labels' keys do not fit in #{MAX_PATH_BYTES} bytes" if room < keys.size * CUT.size

          PREFIX + keys.zip(fit(labels.values, room)).map { |pair| pair.join("=") }.join("&")
        end

        def escape(text)
          text.b.gsub(/[^A-Za-z0-9_.~-]/n) { |byte| format("%%%02X", byte.ord) }.force_encoding(Encoding::UTF_8)
        end

        # Any object, as valid UTF-8.
        def text(object)
          string = object.to_s
          return string.dup.force_encoding(Encoding::UTF_8).scrub if string.encoding == Encoding::BINARY

          string.encode(Encoding::UTF_8, invalid: :replace, undef: :replace).scrub
        end

        private

        def decode(query)
          query.split("&").map do |pair|
            key, _, value = pair.partition("=")
            [unescape(key).to_sym, unescape(value)]
          end
        end

        def unescape(text)
          text.b.gsub(/%\h\h/n) { |code| code.delete("%").hex.chr }.force_encoding(Encoding::UTF_8)
        end

        # Shares `room` bytes among the values, shortest first, so that what one leaves goes to the others.
        def fit(values, room)
          fitted = values.map { |value| escape(value[0, MAX_PATH_BYTES].to_s) }
          fitted.each_index.sort_by { |index| fitted[index].size }.each_with_index do |index, done|
            share = room / (values.size - done)
            fitted[index] = cut(values[index], share) if fitted[index].size > share
            room -= fitted[index].size
          end
          fitted
        end

        def cut(value, room)
          room -= CUT.size
          escape(value.each_char.take_while { |char| (room -= escape(char).size) >= 0 }.join) + CUT
        end
      end
    end
  end
end
