# frozen_string_literal: true

module Bench
  class Heap < Part
    TITLE = "A snapshot of a heap, beside ObjectSpace.dump_all"
    OBJECTS = 5_000_000
    Reading = Struct.new(:cpu, :stall, :objects, :bytes, keyword_init: true)

    def run
      small, large = [OBJECTS / 10, OBJECTS].map { measure(_1) }
      dump, census, graph = large.values
      goal "CPU time of the census / dump_all's", ratio(census, dump, :cpu), at_most: 0.2
      goal "CPU time of the graph / dump_all's", ratio(graph, dump, :cpu), at_most: 2
      goal "memory of the graph for an object", Figure.of(graph) { _1.bytes / _1.objects }, " bytes", at_most: 100
      goal "the target's longest stall / dump_all's", ratio(graph, dump, :stall), at_most: 0.01
      goal "CPU time of the graph, ten times the objects", ratio(graph, small["graph"], :cpu), at_most: 10
      goal "memory of the graph, ten times the objects", ratio(graph, small["graph"], :bytes), at_most: 10
    end

    private

    def ratio(upper, lower, field) = Figure.of(upper, &field) / Figure.of(lower, &field)

    def measure(objects)
      target = start_workload(workload("large_heap.rb"), objects, ruby: RUBY)
      results = rounds("dump_all" => -> { target.tell.next_report && Reading.new(**target.tell("dump").next_report) },
                       "census" => -> { snapshot(target, "--no-holders") }, "graph" => -> { snapshot(target) })
      table results, "objects" => :objects.to_proc, "CPU, s" => :cpu.to_proc, "stall, ms" => -> { _1.stall * 1000 },
                     "MB" => -> { _1.bytes && (_1.bytes / 1e6) }
      results
    ensure
      target&.kill
    end

    def snapshot(target, *options)
      target.tell.next_report
      run = execute!("/usr/bin/time", "--format", "%U %S %M", E2E::PROGRAM, "heap", "-p", target.pid, *options)
      user, system, kilobytes = run.stderr.lines.last.split.map(&:to_f)
      Reading.new(**target.tell.next_report, cpu: user + system, bytes: kilobytes * 1024)
    end
  end
end
