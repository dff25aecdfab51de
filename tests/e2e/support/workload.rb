# frozen_string_literal: true

# Loaded into every workload, so it must run on each Ruby of the matrix.

require "json"

$stdout.sync = true

# A workload's side of the talk with its test, and its clocks.
module Workload
  module_function

  # Lets `start_workload` return.
  def ready
    $stdout.write("ready\n")
  end

  # Blocks until the test's next `tell`, and returns that line; nil once standard input is closed.
  def wait
    $stdin.gets&.chomp
  end

  # Hands a value to the test, as its `next_report` or a recording's `truth`.
  def report(value)
    $stdout.write("report: #{JSON.generate(value)}\n")
  end

  def now
    Process.clock_gettime(Process::CLOCK_MONOTONIC)
  end

  # Of the calling native thread.
  def cpu_time
    Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
  end

  # The CPU seconds that the block takes.
  def cpu_time_of
    start = cpu_time
    yield
    cpu_time - start
  end

  # Burns that much CPU time in Ruby code, however busy the machine is.
  def spin(seconds)
    stop = cpu_time + seconds
    while cpu_time < stop
      count = 0
      count += 1 while count < 20_000
    end
  end
end
