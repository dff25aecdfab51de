# frozen_string_literal: true

# lock_scramble.rb SECONDS: forty threads go from a Monitor to a sleep and back, thousands of times a second.
# Now and then one holds it for long, so that the others surely wait.

require "monitor"

lock = Monitor.new
turns = 0
Workload.ready
Workload.wait
stop = Workload.now + Float(ARGV[0])
threads = Array.new(40) do
  Thread.new do
    while Workload.now < stop
      lock.synchronize { (turns += 1) % 500 == 1 ? sleep(0.05) : Thread.pass }
      sleep 0.001
    end
  end
end
threads.each(&:join)
Workload.report(turns: turns)
Workload.wait
