# frozen_string_literal: true

# What with_labels does to its caller, seen through Ruby's own backtrace. No profiler runs.

BPF = Pf2::BPF

def under(labels)
  BPF.with_labels(labels) { BPF.labels }
end

def path_of(labels)
  BPF.with_labels(labels) { caller_locations.map(&:path).find { |path| path.start_with?("pf2-bpf-labels:") } }
end

def error_of
  yield
  nil
rescue StandardError => e
  e.class.name
end

def in_signal_handler
  results = Queue.new
  trap("USR1") { results << under(from: "trap") }
  Process.kill("USR1", Process.pid)
  results.pop
end

def in_ractor
  return { from: "ractor" } unless defined?(Ractor)

  Warning[:experimental] = false
  ractor = Ractor.new { Pf2::BPF.with_labels(from: "ractor") { Pf2::BPF.labels } }
  ractor.respond_to?(:value) ? ractor.value : ractor.take
end

def scope
  BPF.with_labels(a: "outer", b: 1) do
    labels = BPF.labels
    { nested: under("a" => :inner, c: nil), after: BPF.labels,
      thread: Thread.new { BPF.labels }.value, fiber: Fiber.new { BPF.labels }.resume,
      passed_on: Thread.new { under(labels) }.value }
  end
end

def calls
  name = +"first"
  first = under(name: name)
  name.replace("second")
  { scope: scope, value: BPF.with_labels(a: 1) { 42 }, trap: in_signal_handler, ractor: in_ractor,
    raised: error_of { BPF.with_labels(a: 1) { raise IOError } }, left: BPF.labels,
    changed: [first, under(name: name), under(name: "first")],
    misuse: [error_of { BPF.with_labels(a: 1) }, error_of { under("") }, error_of { under("" => 1) }] }
end

def text
  long = { short: "kept", long: "\u00e9" * 5000 }
  { awkward: under("k=&" => "a b&c=%\n\u00e9"), bytes: under(k: "\xff".b), utf16: under(k: "\u00e9".encode("UTF-16LE")),
    path: path_of(endpoint: "issues#show"), long: under(long), long_size: path_of(long).bytesize }
end

def overflow
  under(id: "early")
  sets = Array.new(6000) { |id| BPF.with_labels(id: "early") { under(id: id) } }
  keys = Array.new(6000) { |id| under("key#{id}" => 1) }
  { distinct: sets.uniq.size, last: sets.last, early: under(id: "early"), last_key: keys.last }
end

def allocations
  labels = { endpoint: "issues#show" }
  Array.new(2) do
    before = GC.stat(:total_allocated_objects)
    10_000.times { BPF.with_labels(labels) { nil } }
    GC.stat(:total_allocated_objects) - before
  end.last
end

Workload.ready
Workload.report(send(ARGV.first))
