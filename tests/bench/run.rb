# frozen_string_literal: true

# ruby run.rb [PART...]: runs tests/bench/PART_bench.rb, or all of them, and lists the goals as met or missed.

require "etc"
require_relative "support/part"

names = ARGV.flat_map { _1.split(",") }
files = (names.empty? ? ["*"] : names).flat_map do |name|
  Dir[File.join(__dir__, "#{name}_bench.rb")].tap { abort "there is no tests/bench/#{name}_bench.rb" if _1.empty? }
end
abort "the benchmark loads BPF, which needs root: run it with sudo" unless Process.euid.zero?

$stdout.sync = true
at_exit { E2E.remove_directories }
files.each { require _1 }
Bench::Meter.enable_bpf_statistics

puts "#{File.read('/proc/cpuinfo')[/^model name\s*: (.*)/, 1]}, #{Etc.nprocessors} cores, " \
     "Linux #{Etc.uname[:release]}, load average #{File.read('/proc/loadavg').split.first}"
puts "Figures are the median [least, most] of #{Bench::ROUNDS} rounds of #{Bench::SECONDS} s, tools taking turns."

Bench::Part.new.measure_unit_costs
failed = Bench::Part.subclasses.sort_by(&:name).reject(&:perform)

puts "\n== Goals", Bench::Goal.all
abort "\nThese parts failed: #{failed.join(', ')}" if failed.any?
