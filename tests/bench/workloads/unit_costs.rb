# frozen_string_literal: true

# unit_costs.rb timer HZ SECONDS | probe: reports the seconds that one interrupt or one hit takes.

PHASE_NS = 50_000

# The timer's gaps recur with its period, and the others do not.
def timer_cost(frequency, seconds)
  period = 1_000_000_000 / frequency
  Stolen.start_timer(period)
  deadline = ((Workload.now + seconds) * 1e9).to_i
  Stolen.reset
  nil while Stolen.watch_until(deadline)
  by_phase = Stolen.gaps.group_by { |start, _| start % period / PHASE_NS }
  lengths = by_phase.values.max_by(&:size).map(&:last).sort
  lengths[lengths.size / 2] / 1e9
end

if ARGV[0] == "timer"
  Workload.report(timer_cost(Integer(ARGV[1]), Float(ARGV[2])))
else
  Workload.report(Stolen.time_probe(Integer(File.read("/sys/bus/event_source/devices/uprobe/type"))))
end
