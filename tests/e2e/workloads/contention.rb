# frozen_string_literal: true

# contention.rb compute|block SECONDS: a thread hogs the GVL, in Ruby or blocked in C, beside three that want it for
# a moment now and then. Reports each thread's wait for it, or nil where that cannot be known.
class Contention
  NAP = 0.02

  def initialize
    @echo = IO.popen("cat", "r+")
    @is_running = true
  end

  def run(hog, seconds)
    @stop = Workload.now + seconds
    threads = { sleeper: :doze, io: :talk, gvl_free: :compress, hog: hog }.to_h do |name, method|
      thread = Thread.new(Workload.now) { |born| wait_in(method, born) }
      thread.name = name.to_s
      [name, thread]
    end
    threads.transform_values(&:value)
  end

  private

  def wait_in(method, born)
    first_wait = Workload.now - born
    overslept = send(method)
    GvlOracle.waited || (first_wait + overslept if method == :doze)
  end

  def compute
    Workload.spin(0.01) while Workload.now < @stop
    @is_running = false
  end

  def block
    Burn.block_locked(0.05) while Workload.now < @stop
    @is_running = false
  end

  def doze
    start = Workload.now
    naps = 0
    while @is_running
      sleep NAP
      naps += 1
    end
    Workload.now - start - (naps * NAP)
  end

  def talk
    while @is_running
      @echo.syswrite("?")
      @echo.sysread(1)
      @echo.wait_readable(NAP)
    end
  end

  def compress
    Burn.unlocked(0.01) while @is_running
  end
end

require "io/wait"
contention = Contention.new
Workload.ready
Workload.wait
Workload.report(contention.run(ARGV[0].to_sym, Float(ARGV[1])))
Workload.wait
