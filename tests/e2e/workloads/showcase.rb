# frozen_string_literal: true

# Something of everything for the viewer: two phases, a thread that hogs the GVL and one that waits for it, both kinds
# of GC, recursion, and names that hold markup. The argument is how long the hog runs.

MARKUP = "</script><img src=x onerror=alert(1)><!--"

class Show
  def prepare
    descend(5)
    odd
    2.times { GC.start(full_mark: false) }
    GC.start
  end

  def descend(depth)
    depth.zero? ? Workload.spin(0.3) : descend(depth - 1)
  end

  class_eval("def odd; Workload.spin(0.1); end", "#{MARKUP}.rb", 1) # rubocop:disable Style/EvalWithLocation

  def crunch
    Workload.spin(Float(ARGV.fetch(0, 0.7)))
  end

  def nap_while(thread)
    sleep 0.02 while thread.alive?
  end
end

def named(name)
  Thread.new do
    Thread.current.name = name
    yield
  end
end

show = Show.new
named(MARKUP) { show.prepare }.join
hog = named("hog") { show.crunch }
named("napper") { show.nap_while(hog) }.join
