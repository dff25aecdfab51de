# frozen_string_literal: true

# A process that is stuck: one thread spins with the GVL, one waits for it, and the others wait for each other.
module Stuck
  module_function

  def hog
    count = 0
    count = (count + 1) % 1000 while count
  end

  def hold(lock)
    lock.synchronize { sleep }
  end

  def want(lock)
    lock.lock
  end
end

lock = Mutex.new
threads = { "holder" => :hold, "wanter" => :want }.map do |name, method|
  thread = Thread.new { Stuck.public_send(method, lock) }
  thread.name = name
  Thread.pass until thread.status == "sleep"
  thread
end
Workload.ready
Workload.report(threads.to_h { |thread| [thread.name, thread.backtrace_locations.map(&:base_label).reverse] })
Workload.wait
Thread.new do
  Thread.current.name = "hog"
  Workload.report(hogging: true)
  Stuck.hog
end
Workload.wait
