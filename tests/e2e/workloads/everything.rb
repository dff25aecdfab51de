# frozen_string_literal: true

# A moment of each thing that is measured.
class Everything
  def read
    stop = Workload.cpu_time + 0.4
    File.open("/dev/urandom") { |file| file.sysread(65_536) while Workload.cpu_time < stop }
  end

  def hog
    dozer = Thread.new { doze }
    Workload.spin(0.8)
    dozer.kill.join
  end

  def doze
    loop { sleep 0.05 }
  end

  def allocate
    1_000_000.times { |count| @kept = [count] }
  end

  def in_child
    Workload.spin(0.3)
    exit!(0)
  end
end

GC.start
Workload.ready
Workload.wait
before = GC.count
everything = Everything.new
everything.read
everything.hog
everything.allocate
GC.disable
child = Process.wait(fork { everything.in_child })
Workload.report(pid: Process.pid, child: child, collections: GC.count - before)
Workload.wait
