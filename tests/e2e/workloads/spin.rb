# frozen_string_literal: true

# spin.rb [SECONDS]: when told to, burns CPU in Spinner#work, reports, and waits to be told again.
class Spinner
  def work(seconds)
    Workload.spin(seconds)
  end
end

seconds = Float(ARGV.fetch(0, 0.3))
Workload.ready
Workload.wait
loop do
  Workload.report(pid: Process.pid, cpu_s: Workload.cpu_time_of { Spinner.new.work(seconds) })
  break unless Workload.wait
end
