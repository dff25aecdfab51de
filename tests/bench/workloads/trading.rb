# frozen_string_literal: true

# trading.rb RELEASES_A_SECOND: two threads hand a byte to and fro through pipes, with work between so that the GVL is
# released at that rate. Told a number of seconds, it reports the rate and the CPU time of a trade over that long.

# Each of the two threads releases it once to write and once to read.
RELEASES_A_TRADE = 4

# The two threads.
class Trading
  attr_writer :work
  attr_reader :trades

  def initialize
    @work = @trades = 0
    there, back = Array.new(2) { IO.pipe }
    Thread.new { loop { back[1].syswrite(there[0].readpartial(1)) } }
    Thread.new { loop { trade(there[1], back[0]) } }
  end

  def trade(writer, reader)
    count = 0
    count += 1 while count < @work
    writer.syswrite("x")
    reader.readpartial(1)
    @trades += 1
  end

  def measure(seconds)
    readings = -> { [trades, Workload.now, Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)] }
    before = readings.call
    sleep seconds
    count, elapsed, cpu = readings.call.zip(before).map { |after, start| after - start }
    { releases: RELEASES_A_TRADE * count / elapsed, cpu_a_trade: cpu / count }
  end
end

trading = Trading.new
work = 5000
8.times do
  trading.work = work
  work = (work * trading.measure(0.2)[:releases] / Float(ARGV[0])).round
end
Workload.ready
while (seconds = Workload.wait)
  Workload.report(trading.measure(Float(seconds)))
end
