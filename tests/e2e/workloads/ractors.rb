# frozen_string_literal: true

# Two Ractors that are busy at once, each in a method of its own, while the main one waits.
# A Ractor may move between native threads, so the work is a count and the truth is the process's CPU clock.
module Sides
  def self.left
    count = 0
    count += 1 while count < 30_000_000
  end

  def self.right
    count = 0
    count += 1 while count < 30_000_000
  end
end

Warning[:experimental] = false
Workload.ready
Workload.wait
start = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
ractors = %i[left right].map { |side| Ractor.new(side) { |name| Sides.send(name) } }
ractors.each { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
Workload.report(cpu_s: Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) - start)
Workload.wait
