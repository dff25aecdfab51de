# frozen_string_literal: true

# Four ways to use a CPU, beside a thread that uses none. Reports the CPU seconds of each, by the thread's own clock.
class Mix
  def ruby_loop
    Workload.spin(0.15)
  end

  def long_c_call
    Burn.locked(0.12)
  end

  def gvl_free_call
    Burn.unlocked(0.08)
  end

  def system_calls
    stop = Workload.cpu_time + 0.05
    buffer = +""
    File.open("/dev/urandom") { |file| file.sysread(65_536, buffer) while Workload.cpu_time < stop }
  end

  def idle
    sleep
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
    truth[method] += Workload.cpu_time_of { mix.send(method) }
  end
end
Workload.report(truth)
Workload.wait
