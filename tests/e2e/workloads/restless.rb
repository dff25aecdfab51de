# frozen_string_literal: true

# A server that never settles: one worker evaluates new code for ever, and two others are replaced every few seconds.
# It uses about a tenth of a core.
require "rbconfig"

def evaluate(number)
  klass = Object.const_set("Churn#{Process.pid}x#{number}", Class.new)
  klass.class_eval("def method_#{number}; Workload.spin(0.003); Array.new(500) { +'' }; end # def method_1; ...; end",
                   __FILE__, __LINE__ - 1)
  Thread.new { klass.new.public_send("method_#{number}") }.join
  10_000.times { Math.sin(_1) } # libm's tables are then loaded while the agent warms up, and not by chance later
  Object.send(:remove_const, klass.name)
  sleep 0.1
end

Workload.ready
fork { 1.step { |number| evaluate(number) } }
loop do
  fork { 20.times { |number| evaluate(number) } }
  fork { 30.times { |number| evaluate(number) } && exec(RbConfig.ruby, "--disable-gems", "-e", "sleep 0.2") }
  2.times { Process.wait }
end
