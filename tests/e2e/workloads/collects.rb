# frozen_string_literal: true

# When told to, two threads contend for the GVL and make garbage. It reports what that took, by Ruby's own counters.
def counters
  { minor: GC.stat(:minor_gc_count), major: GC.stat(:major_gc_count), allocated: GC.stat(:total_allocated_objects),
    cpu_s: Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) }
end

GC.start
Workload.ready
Workload.wait
before = counters
Array.new(2) { Thread.new { 10.times { Workload.spin(0.04) || Array.new(20_000) { Object.new } } } }.each(&:join)
GC.start
GC.disable
Workload.report(counters.to_h { |key, value| [key, value - before[key]] })
Workload.wait
