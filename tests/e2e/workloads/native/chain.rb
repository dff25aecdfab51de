# frozen_string_literal: true

# chain.rb SECONDS: goes down one chain of calls again and again, with so little work at its end that many samples fall
# within a call or a return. It does so for that long in each of Places.
class Chain
  ROUNDS = ENV["PF2_EMULATED"] ? 10_000 : 1000 # an emulator makes calls far dearer than a loop

  def first
    Native.call(self, :second)
  end

  def second
    Native.protect { third }
  end

  def third
    Native.call(self, :fourth)
  end

  def fourth
    Native.leaf(ROUNDS)
  end

  def run(seconds)
    stop = Workload.cpu_time + seconds
    lap while Workload.cpu_time < stop
  end

  def lap
    count = 0
    first while (count += 1) < 500
  end
end

# The same chain, in which each link first leaves C code in some other way than by returning.
class Detours < Chain
  def second
    Native.call(self, :fail)
  rescue IOError
    catch(:out) { Native.call(self, :escape) }
    Native.protect { fail }
    [1].each { break } # rubocop:disable Lint/UnreachableLoop
    Native.protect { third }
  end

  def fourth
    Native.leaf(10 * ROUNDS)
  end

  def fail
    raise IOError
  end

  def escape
    throw :out
  end
end

# Each kind of native stack that Ruby code runs on.
module Places
  def self.main(seconds)
    Chain.new.run(seconds)
  end

  def self.thread(seconds)
    Thread.new { Chain.new.run(seconds) }.join
  end

  def self.fiber(seconds)
    Fiber.new { Chain.new.run(seconds) }.resume
  end

  def self.detours(seconds)
    Detours.new.run(seconds)
  end
end

# A JIT compiles it all before the recording starts.
[Chain, Detours].each { |chain| chain.new.lap }
Workload.ready
Workload.wait
%i[main thread fiber detours].each { |place| Places.public_send(place, Float(ARGV[0])) }
Workload.report(done: true)
Workload.wait
