# frozen_string_literal: true

# population.rb KIND=COUNT...: starts that many of each kind, and runs until it is killed.

def busy = loop { Workload.spin(1) }

def dozing
  loop do
    sleep 0.5 + rand
    Workload.spin(0.0005)
  end
end

def forking
  loop { Process.wait(fork { exit!(0) }) }
end

KINDS = {
  "busy_processes" => -> { fork { busy } },
  "idle_processes" => -> { fork { sleep } },
  "dozing_processes" => -> { fork { dozing } },
  "dozing_threads" => -> { Thread.new { dozing } },
  "forking_threads" => -> { Thread.new { forking } }
}.freeze

ARGV.each do |argument|
  kind, count = argument.split("=")
  Integer(count).times { KINDS.fetch(kind).call }
end
Workload.ready
sleep
