# frozen_string_literal: true

# The clock-reading loop, at the depth of a Rails action: about 150 Ruby frames, some entered from C.
# deep_loop.rb [GEM]: told a number of seconds, it runs that long, under that profiler at 1,000 Hz. It reports the CPU
# time that the process spent on anything else than the loop, and the samples that the gem took.

LAYERS = 125

LAYERS.times do |number|
  rest = number == LAYERS - 1 ? "yield" : "Layer#{number + 1}.call(&block)"
  body = (number % 10).zero? ? "[1].each { #{rest} }" : rest
  Object.const_set("Layer#{number}", Class.new).instance_eval <<~RUBY, __FILE__, __LINE__ + 1
    def call(&block) = #{body} # def call(&block) = Layer2.call(&block)
  RUBY
end

# Each starts its profiler, and returns a lambda that stops it and counts its samples.
PEERS = {
  "stackprof" => lambda do
    StackProf.start(mode: :cpu, interval: 1000, raw: true)
    -> { StackProf.stop && StackProf.results[:samples] }
  end,
  "vernier" => lambda do
    Vernier.start_profile(interval: 1000)
    -> { Vernier.stop_profile.main_thread[:weights].sum }
  end,
  "pf2" => lambda do
    Pf2.start(interval_ms: 1, time_mode: :cpu)
    -> { Pf2.stop[:samples].size }
  end
}.freeze

def process_cpu = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)

def stolen_during(seconds)
  deadline = ((Workload.now + seconds) * 1e9).to_i
  start = process_cpu
  Stolen.reset
  nil while Stolen.watch_until(deadline)
  process_cpu - start - Stolen.undisturbed
end

peer = ARGV.first
require peer if peer
Workload.ready
Layer0.call do
  # It is as busy, and as deep, while a tool settles.
  stolen_during(0.005) until $stdin.wait_readable(0)
  seconds = Float(Workload.wait)
  stop = PEERS[peer]&.call
  Workload.report(stolen: stolen_during(seconds), samples: stop&.call)
  Workload.wait
end
