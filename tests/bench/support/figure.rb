# frozen_string_literal: true

module Bench
  # One value for each round. Arithmetic pairs the rounds, so a ratio compares tools that ran next to each other.
  class Figure
    attr_reader :values

    def self.of(results, &) = new(results.map(&))

    def initialize(values)
      @values = values.map(&:to_f)
    end

    %i[+ - * /].each do |operator|
      define_method(operator) do |other|
        others = other.is_a?(Figure) ? other.values : [other] * values.size
        Figure.new(values.zip(others).map { |left, right| left.public_send(operator, right) })
      end
    end

    def percent = self * 100

    def micro = self * 1e6

    def median = values.sort.values_at((values.size - 1) / 2, values.size / 2).sum / 2

    def to_s = values.one? ? digits(median) : "#{digits(median)} [#{digits(values.min)}, #{digits(values.max)}]"

    private

    def digits(value) = format(value.abs >= 100 ? "%.0f" : "%.3g", value)
  end

  # A limit that the median of a figure must keep to. Without a figure it is not measured.
  Goal = Struct.new(:title, :figure, :unit, :limit, :comparison) do
    def self.all = @all ||= []

    def verdict
      return "not measured" unless figure&.median&.finite?

      figure.median.public_send(comparison, limit) ? "met" : "MISSED"
    end

    def to_s = "#{verdict.ljust(12)} #{title}: #{figure || '-'}#{unit} (goal #{comparison} #{limit}#{unit})"
  end
end
