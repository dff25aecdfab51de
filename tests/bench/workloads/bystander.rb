# frozen_string_literal: true

# Told "protect" or "spawn", it does that in many short stretches, and reports the CPU time of the median one.

SPAWNS = "i=0; while [ $i -lt 50 ]; do /bin/true; i=$((i + 1)); done"

def protect
  start = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
  Protect.flip(3000)
  Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) - start
end

def spawn
  start = Process.times.to_a.last(2).sum
  system(SPAWNS, exception: true)
  Process.times.to_a.last(2).sum - start
end

Workload.ready
while (work = Workload.wait)
  Workload.report(Array.new(15) { work.strip == "protect" ? protect : spawn }.sort[7])
end
