# frozen_string_literal: true

# Maps and unmaps memory deep in a stack, which needs the mmap lock that a tick's reads take. Each time that it is told
# to, it does so for ten seconds, and reports the longest round in which it was blocked.
def blocks
  File.read("/proc/thread-self/status")[/^voluntary_ctxt_switches:\s*(\d+)/, 1].to_i
end

# Time spent waiting for a CPU is the machine's doing, and is left out.
def own_clock
  Workload.now - (File.read("/proc/thread-self/schedstat").split[1].to_f / 1e9)
end

def stall
  before = blocks
  start = own_clock
  20.times { String.new(capacity: 64 << 20).clear }
  took = own_clock - start
  blocks > before ? took : 0
end

def measure(depth)
  return measure(depth - 1) if depth.positive?

  stop = Workload.now + 10
  longest = 0
  longest = [longest, stall].max while Workload.now < stop
  longest
end

Workload.ready
Workload.report(longest_s: measure(300)) while Workload.wait
