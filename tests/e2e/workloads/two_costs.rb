# frozen_string_literal: true

# Spends ARGV[0] seconds of CPU on one line, and ARGV[1] on another.
class TwoCosts
  def run(first, second)
    parse(first) # the first line
    render(second) # the second line
  end

  def parse(seconds) = Workload.spin(seconds)

  def render(seconds) = Workload.spin(seconds)
end

TwoCosts.new.run(*ARGV.map { |text| Float(text) })
