# frozen_string_literal: true

module E2E
  # Folded output: stacks (arrays of names, root first) and their weights. A `frame` is a String or a Regexp.
  class Folded
    include Enumerable

    def self.parse(text)
      new(text.scrub.lines(chomp: true).map do |line|
        stack, _, weight = line.rpartition(" ")
        [stack.split(";"), Integer(weight)]
      end)
    end

    def initialize(rows)
      @rows = rows
    end

    def each(&) = @rows.each(&)

    def empty? = @rows.empty?

    def total = @rows.sum(&:last)

    # Each stack once, as a hash.
    def summed = @rows.each_with_object(Hash.new(0)) { |(stack, weight), sums| sums[stack] += weight }

    def stacks = @rows.map(&:first)

    def frames = stacks.flatten.uniq

    # The stacks for which the block holds.
    def where = Folded.new(@rows.select { |stack, _| yield stack })

    def with(frame) = where { _1.any?(frame) }

    def without(frame) = where { _1.none?(frame) }

    def with_leaf(frame) = where { _1.last(1).any?(frame) }

    # The stacks that have these frames in this order, next to each other.
    def with_run(*run)
      where do |stack|
        stack.each_cons(run.size).any? { |part| part.zip(run).all? { |name, frame| [name].any?(frame) } }
      end
    end

    # The fraction of the weight in stacks that have `frame`, or for which the block holds.
    def share(frame = nil, &)
      raise "the profile is empty" if total.zero?

      (frame ? with(frame) : where(&)).total.fdiv(total)
    end

    def without_jit_marks = Folded.new(@rows.map { |stack, weight| [stack.map { _1.delete_suffix("_[j]") }, weight] })

    # The heaviest stacks, for a failure's message.
    def to_s
      @rows.max_by(12, &:last).map { |stack, weight| "#{weight}\t#{stack.last(12).join(';')}\n" }.join
    end
    alias inspect to_s
  end
end
