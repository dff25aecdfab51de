# frozen_string_literal: true

# Starts threads while it keeps the GVL. Reports how long they waited, in all, before their first line.
Workload.ready
Workload.wait
waits = Array.new(15) do
  thread = Thread.new(Workload.now) do |born|
    waited = Workload.now - born
    sleep
  ensure
    Thread.current[:waited] = waited
  end
  thread.name = "newcomer"
  Workload.spin(0.002) until thread.stop?
  thread
end
sleep 0.1
Workload.report(waits.sum { |thread| thread.kill.join[:waited] })
Workload.wait
