# frozen_string_literal: true

# terrain.rb SECONDS: spends that long in each method of Visit.
module Visit
  ZERO = File.open("/dev/zero")

  %i[vdso plt signal signal_stack realigned mangled inlined].each do |name|
    module_eval "def self.#{name}; Terrain.#{name}; end", __FILE__, __LINE__ # def self.plt; Terrain.plt; end
  end

  def self.deep
    Terrain.deep(1500)
  end

  def self.too_deep
    Terrain.deep(3000)
  end

  def self.kernel
    Terrain.kernel(ZERO.fileno)
  end
end

Workload.ready
Workload.wait
Visit.singleton_methods.each do |name|
  stop = Workload.cpu_time + Float(ARGV[0])
  Visit.public_send(name) while Workload.cpu_time < stop
end
# One signature in 128 is zero. It depends on the stack pointer, and a fiber that has not ended keeps its own stack.
Workload.report(signed: Array.new(8) { Fiber.new { Fiber.yield(Terrain.signed?) } }.map(&:resume).any?)
Workload.wait
