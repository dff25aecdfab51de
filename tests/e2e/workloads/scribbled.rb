# frozen_string_literal: true

# scribbled.rb SEED: each time that it is told to, forks a child with damaged VM structures, and reports its pid.
class Victim
  def nest(depth, seed)
    depth.zero? ? Scribble.start(seed) : [depth].map { nest(depth - 1, seed) }.first
  end
end

seed = Integer(ARGV[0])
Workload.ready
Workload.report(Victim.new.nest(3, seed += 1)) while Workload.wait
