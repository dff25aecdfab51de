# frozen_string_literal: true

# large_heap.rb OBJECTS: holds about so many, as orders in a Hash. A thread wakes each millisecond. Told "dump", it
# dumps its heap. Told anything, it reports the CPU time of that, and the thread's longest delay since the last report.

require "objspace"

Order = Struct.new(:name, :lines, :options)
ORDERS = Array.new(Integer(ARGV.first) / 5) { [_1, Order.new("order #{_1}", ["line #{_1}"], { id: _1 })] }.to_h
4.times { GC.start }

longest = 0
Thread.new do
  loop do
    before = Workload.now
    sleep 0.001
    longest = [longest, Workload.now - before - 0.001].max
  end
end

Workload.ready
while (chore = Workload.wait)
  before = Workload.cpu_time
  File.open(File::NULL, "w") { ObjectSpace.dump_all(output: _1) } if chore == "dump"
  cpu = Workload.cpu_time - before
  sleep 0.01
  Workload.report(cpu:, stall: longest, objects: GC.stat(:heap_live_slots))
  longest = 0
end
