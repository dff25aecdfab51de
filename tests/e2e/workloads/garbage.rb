# frozen_string_literal: true

# Sets off minor and major collections, by allocating and by GC.start. Reports GC.stat from before and after.
class Garbage
  FORCED = 8

  def litter
    kept = Array.new(60_000)
    1_500_000.times { |index| kept[index % 60_000] = [index] }
  end

  def compute
    Workload.spin(0.1)
  end

  FORCED.times do |number|
    class_eval <<~RUBY, __FILE__, __LINE__ + 1
      def collect_#{number}                      # def collect_1
        GC.start(full_mark: #{number.even?})     #   GC.start(full_mark: false)
      end                                        # end
    RUBY
  end

  def run
    litter
    compute
    FORCED.times { |number| send("collect_#{number}") }
  end
end

GC.start
Workload.ready
before = GC.stat
Workload.wait
Garbage.new.run
GC.disable
Workload.report(before: before, after: GC.stat, forced: Garbage::FORCED)
# A last moment in which nothing happens, for when it is not held on standard input.
Workload.wait or sleep 0.5
