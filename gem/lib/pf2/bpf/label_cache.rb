# frozen_string_literal: true

module Pf2
  module BPF
    # The methods that stand for label sets, each compiled once. It takes no lock, so a signal handler may use it:
    # two threads that race compile the same method twice, and no more.
    class LabelCache
      MAX_SETS = 4096
      OVERFLOW = "(overflow)"
      RUNNER = Object.new.freeze
      NOTHING = Hash.new(nil).freeze

      # A JIT inlines only methods that call nothing, so this one always has a frame.
      SOURCE = "def self.with_labels; yield; end"

      # The cache is a tree of Hashes, key then value for each label: a Hash as a key would be three times as slow.
      def initialize
        @tree = {}
        @size = 0
        @overflow = {}
      end

      # An object whose +with_labels+ runs a block under the labels.
      def runner(labels)
        raise ArgumentError, "labels must be a Hash, as in with_labels(job: name)" unless labels.is_a?(Hash)

        find(labels) || add(labels.to_h { |key, value| [snapshot(key), snapshot(value)] })
      end

      private

      def find(labels)
        node = @tree
        labels.each_pair { |key, value| node = node.dig(key, value) || NOTHING }
        node[RUNNER]
      end

      def add(labels)
        find(labels) || (@size < MAX_SETS ? insert(labels, compile(labels)) : overflow(labels.keys))
      end

      def insert(labels, runner)
        @size += 1
        labels.flatten.inject(@tree) { |node, step| node[step] ||= NOTHING.dup }[RUNNER] = runner
      end

      # The cache must hold nothing that can change, and keep no object of the caller's alive.
      def snapshot(object)
        case object
        when Symbol, Integer, true, false, nil then object
        else String.new(object.to_s).freeze
        end
      end

      # The keys stay, or an outer block's value would be taken for this one's.
      def overflow(keys)
        if @overflow.empty?
          warn "pf2-bpf: more than #{MAX_SETS} label sets; new ones get the value #{OVERFLOW}. " \
               "Keep ids out of the labels #{keys.join(', ')}."
        end
        keys = [:labels] if @overflow.size >= MAX_SETS && !@overflow.key?(keys)
        @overflow[keys] ||= compile(keys.to_h { |key| [key, OVERFLOW] })
      end

      def compile(labels)
        path = Labels.path(labels.to_h { |key, value| [Labels.text(key), Labels.text(value)] })
        Module.new.tap { |runner| runner.module_eval(SOURCE, path, 1) }
      end
    end
  end
end
