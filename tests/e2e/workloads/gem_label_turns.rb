# frozen_string_literal: true

# Two labels that alternate every 5 ms in each of three threads, and across two fibers of a fourth that switch in the
# middle of their blocks. Each label has a method of its own. Reports the CPU time of each.

def red_work
  Workload.spin(0.005)
end

def blue_work
  Workload.spin(0.005)
end

def plain_work
  Workload.spin(0.005)
end

SPENT = Queue.new

def work(colour)
  SPENT << [colour, Workload.cpu_time_of { send("#{colour}_work") }]
end

def alternate(turns)
  turns.times do
    Pf2::BPF.with_labels(colour: "red", team: "a&b") do
      work("red")
      Pf2::BPF.with_labels(colour: "blue") { work("blue") }
    end
    work("plain")
  end
end

def switch_fibers(turns)
  fibers = %w[red blue].map do |colour|
    Fiber.new { Pf2::BPF.with_labels(colour: colour, team: "a&b") { loop { Fiber.yield(work(colour)) } } }
  end
  turns.times do
    fibers.each(&:resume)
    work("plain")
  end
end

# Enough calls for a JIT to compile each step of the way.
2000.times { %w[red blue].each { |colour| Pf2::BPF.with_labels(colour: colour, team: "a&b") { nil } } }
2000.times { Pf2::BPF.with_labels(colour: "blue") { nil } }
turns = Integer(ARGV.first)
Workload.ready
Workload.wait
[*Array.new(3) { Thread.new { alternate(turns) } }, Thread.new { switch_fibers(turns) }].each(&:join)
Workload.report(Array.new(SPENT.size) { SPENT.pop }.group_by(&:first).transform_values { |rows| rows.sum(&:last) })
Workload.wait
