# frozen_string_literal: true

# Turns YJIT on only once the profiler has attached.
class Late
  def fibonacci(number)
    number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2)
  end

  def run
    start = Workload.cpu_time
    RubyVM::YJIT.enable
    fibonacci(22) while Workload.cpu_time < start + 0.8
    Workload.cpu_time - start
  end
end

Workload.ready
Workload.wait
Workload.report(cpu_s: Late.new.run, compiled_bytes: RubyVM::YJIT.runtime_stats[:inline_code_size])
Workload.wait
