# frozen_string_literal: true

# Each case allocates at known sites, and reports what those made or kept.

require "objspace"

KEPT = [] # rubocop:disable Style/MutableConstant
MEGABYTE = 1_000_000

Ticket = Class.new

# The sites. `drop` makes what the others keep, so that a dead object's slot is often taken by its like.
module Sites
  module_function

  def keep_much(&make)
    KEPT << make.call
  end

  def keep_little(&make)
    KEPT << make.call
  end

  def drop(&make)
    make.call
  end

  def huge
    "h" * (3 * MEGABYTE)
  end

  def touch
    KEPT << ("t" * (40 * MEGABYTE))
  end

  def touch_twice
    2.times { KEPT << ("u" * (40 * MEGABYTE)) }
  end
end

# Chance chooses the site, since a strict loop can keep in step with the pages.
def mix(rounds, compactions, &make)
  counts = Hash.new(0)
  sites = %i[keep_much keep_much keep_little drop drop drop]
  rounds.times do |round|
    site = sites[rand(sites.size)]
    counts[site] += 1
    Sites.send(site, &make)
    GC.compact if compactions && round % (rounds / 3) == rounds / 6
  end
  2.times { GC.start }
  counts.merge(each: ObjectSpace.memsize_of(KEPT.last))
end

def faults_of(site)
  count = -> { Integer(File.read("/proc/self/stat").split(") ").last.split[7]) }
  before = count.call
  Sites.send(site)
  [site, count.call - before]
end

def leak_for(seconds)
  stop = Workload.now + seconds
  while Workload.now < stop
    Sites.keep_much { "l" * 200_000 }
    sleep 0.01
  end
end

def sizes
  { rss: Integer(File.read("/proc/self/status")[/VmRSS:\s*(\d+)/, 1]) * 1024, live: GC.stat(:heap_live_slots) }
end

cases = {
  "small" => -> { mix(4_000_000, true) { Ticket.new } },
  "middling" => -> { mix(1_200_000, false) { Array.new(16) } },
  "large" => -> { mix(400_000, true) { Array.new(70) } },
  "huge" => -> { 40.times { Sites.huge && 50_000.times { Sites.drop { Ticket.new } } } && (120 * MEGABYTE) },
  "faults" => -> { %i[touch touch_twice].to_h { faults_of(_1) } },
  "leak" => -> { [sizes, leak_for(6), 200_000.times { KEPT << Ticket.new }, sizes].values_at(0, 3) },
  "endless" => -> { leak_for(100) }
}
Workload.ready
while (order = Workload.wait)
  Workload.report(cases.fetch(order).call)
end
