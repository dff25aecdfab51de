# frozen_string_literal: true

# A small server's worth of everything, until it is told to stop: CPU, garbage, and a thread that waits for the GVL.
# The first argument names the method that burns the CPU, so that tests can tell processes apart.
name = ARGV.fetch(0, "work")
Busy = Module.new
Busy.module_eval(<<~RUBY, __FILE__, __LINE__ + 1)
  def self.#{name}                  # def self.work
    Workload.spin(0.02)             #   Workload.spin(0.02)
    Array.new(5_000) { Object.new } #   Array.new(5_000) { Object.new }
  end                               # end
RUBY

Thread.new { loop { sleep 0.005 } }.name = "sleeper"
worker = Thread.new { loop { Busy.public_send(name) && sleep(0.02) } }
worker.name = "worker"
Workload.ready
Workload.wait
