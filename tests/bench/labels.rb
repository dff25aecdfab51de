# frozen_string_literal: true

# The CPU time of one Pf2::BPF.with_labels, for a set of labels that it has seen before.

require_relative "../../gem/lib/pf2/bpf"

CALLS = 300_000

def nanoseconds_per_call(&)
  Array.new(5) do
    start = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)
    CALLS.times(&)
    (Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond) - start) / CALLS
  end.min
end

puts RUBY_DESCRIPTION
puts "one label:    #{nanoseconds_per_call { Pf2::BPF.with_labels(endpoint: 'issues#show') { nil } }} ns"
puts "three labels: #{nanoseconds_per_call { Pf2::BPF.with_labels(job: 'Report', queue: :low, shard: 7) { nil } }} ns"
