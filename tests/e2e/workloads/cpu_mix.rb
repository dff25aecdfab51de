# frozen_string_literal: true

# Four ways to use a CPU, beside a thread that uses none. Reports the CPU seconds of each, by the thread's own clock.
# That clock runs on while a hypervisor pauses the machine. Each way returns such time, which is reported apart.
class Mix
  def ruby_loop
    repeat_for(0.15) do
      count = 0
      count += 1 while count < 20_000
    end
  end

  def long_c_call
    Burn.locked(0.12)
  end

  def gvl_free_call
    Burn.unlocked(0.08)
  end

  def system_calls
    buffer = +""
    File.open("/dev/urandom") { |file| repeat_for(0.05) { file.sysread(65_536, buffer) } }
  end

  def idle
    sleep
  end

  def repeat_for(seconds)
    times = [Workload.cpu_time]
    while times.last < times.first + seconds
      yield
      times << Workload.cpu_time
    end
    steps = times.each_cons(2).map { |from, to| to - from }
    steps.each_cons(2).sum { |last, step| step > 0.01 + (20 * last) ? step : 0 }
  end
end

mix = Mix.new
idler = Thread.new { mix.idle }
idler.name = "idler"
Thread.pass until idler.stop?
Workload.ready
Workload.wait

truth = Hash.new(0)
4.times do
  %i[ruby_loop long_c_call gvl_free_call system_calls].each do |method|
    paused = 0
    truth[method] += Workload.cpu_time_of { paused = mix.send(method) } - paused
    truth[:paused] += paused
  end
end
Workload.report(truth)
Workload.wait
