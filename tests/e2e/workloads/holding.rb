# frozen_string_literal: true

# Keeps a known number of objects of a class of its own behind each kind of holder, and reports that from ObjectSpace.
# Then it does what it is told, in a thread, until the next line: collect, compact, turn over a cache, leak or fork.

require "objspace"

SECRET = %w[swordfish 4711].join("-")

# An object with a buffer.
class Kept
  attr_reader :text

  def initialize
    @text = SECRET * 60
  end
end

# So many variables, in so many orders, that Ruby gives up on shapes.
class Odd
  def initialize(number, kept)
    instance_variable_set("@order#{number}", 1)
    @kept = kept
  end
end

COUNTS = { "Shelf::STORE" => 30_000, "$journal" => 900, "Shelf.@own" => 800, "Shelf.@@common" => 700,
           "Thread[:trail]" => 600, "CALLBACK local caught" => 500, "PAIR[1]" => 400, "TAGGED.@extra" => 300,
           "JOBS" => 200, "FIBER stack" => 100, "SERVICE.@pool.@idle" => 150, "ODD.@kept" => 120, "WINDOW" => 110,
           "TWICE" => 130 }.freeze
CLASSES = COUNTS.keys.each_with_index.to_h { |path, i| [path, Object.const_set("Kept#{i}", Class.new(Kept))] }

def make(path)
  Array.new(COUNTS.fetch(path)) { CLASSES.fetch(path).new }
end

def catching(caught)
  -> { caught.size }
end

def holder(name, value)
  Object.new.tap { _1.instance_variable_set(name, value) }
end

# Its constants and variables are holders.
class Shelf
  STORE = {} # rubocop:disable Style/MutableConstant
  LEAK = [] # rubocop:disable Style/MutableConstant

  def self.fill
    make("Shelf::STORE").each_with_index { |kept, number| STORE["#{SECRET}-#{number}"] = kept }
    @own = make("Shelf.@own")
    @@common = make("Shelf.@@common") # rubocop:disable Style/ClassVars
  end
end

# A thread that has ended leaves no stale word on a stack.
Thread.new do
  Shelf.fill
  $journal = make("$journal") # rubocop:disable Style/GlobalVars
  Thread.main[:trail] = make("Thread[:trail]")
  30.times { Odd.new(_1, nil) }
  twice = make("TWICE")
  { CALLBACK: catching(make("CALLBACK local caught")), PAIR: Struct.new(:one, :other).new(1, make("PAIR[1]")),
    TAGGED: (+"tagged").tap { _1.instance_variable_set(:@extra, make("TAGGED.@extra")) },
    JOBS: make("JOBS").each_with_object(Queue.new) { |job, queue| queue << job },
    SERVICE: holder(:@pool, holder(:@idle, make("SERVICE.@pool.@idle"))), ODD: Odd.new(31, make("ODD.@kept")),
    WINDOW: ([nil] * 50).concat(make("WINDOW")).tap { _1.shift(50) },
    TWICE: [twice, twice.reverse] }.each { |name, value| Object.const_set(name, value) }
  nil
end.join
FIBER = Fiber.new do
  parked = make("FIBER stack")
  Fiber.yield
  parked.size
end
FIBER.resume

class Passing < Kept; end
class Leaked < Kept; end

cache = []
chores = {
  "collect" => -> { 2_000.times { "garbage #{_1}" } && GC.start(full_mark: rand < 0.3, immediate_sweep: rand < 0.5) },
  "compact" => -> { 2_000.times { "garbage #{_1}" } && GC.compact && sleep(rand / 5) },
  "turn over" => -> { 10_000.times { cache[rand(20_000)] = Passing.new && [Passing.new, _1.to_s] } }
}

4.times { GC.start }
truth = CLASSES.map do |path, klass|
  kept = ObjectSpace.each_object(klass)
  { path: path, name: klass.name, objects: kept.count, own: kept.sum { ObjectSpace.memsize_of(_1) },
    texts: kept.sum { ObjectSpace.memsize_of(_1.text) } }
end
GC.start
Workload.report(holders: truth, secret: SECRET, bytes: [String, Hash].to_h { [_1, ObjectSpace.memsize_of_all(_1)] })
Workload.ready

while (order = Workload.wait)
  case order
  when "leak"
    Thread.new { 5_000.times { Shelf::LEAK << Leaked.new } }.join
    Workload.report(5_000)
  when "fork"
    Workload.report(fork { sleep })
  else
    chore = chores.fetch(order)
    Workload.report(order) # first, since Ruby 3.1 fails a write during a compaction
    Thread.new { loop(&chore) }
  end
end
