# frozen_string_literal: true

module Bench
  # Here what a tool takes from the target is not added up from parts, but seen by the target itself.
  class Sample < Part
    TITLE = "The whole cost of a sample at Rails' depth, about 1,000 Hz asked"
    FREQUENCY = 997
    GEMS = %w[stackprof vernier pf2].freeze

    def run
      results = rounds(turns)
      @baseline = Figure.of(results.delete("none")) { _1.observed[:stolen] / _1.seconds }.median
      table results, "samples/s" => :rate.to_proc, "us in the target" => ->(cost) { stolen(cost) * 1e6 },
                     "us in all" => ->(cost) { whole(cost) * 1e6 }

      costs = results["pf2-bpf --mode cpu"]
      show "our parts (BPF time and bare interrupts) / what the target saw",
           Figure.of(costs) { _1.taken / _1.samples / stolen(_1) }
      goal "a sample at Rails' depth / the cheaper of Vernier and Pf2",
           ratio_to_the_cheapest(costs, results.slice("vernier", "pf2").values), at_most: 0.7
    end

    private

    # Seconds a sample, beyond what the loop loses with no profiler.
    def stolen(cost) = (cost.observed[:stolen] - (@baseline * cost.seconds)) / cost.samples

    def whole(cost) = stolen(cost) + (cost.own / cost.samples)

    def ratio_to_the_cheapest(costs, peers)
      cheapest = peers.map { |peer| Figure.of(peer) { whole(_1) } }.min_by(&:median)
      cheapest && (Figure.of(costs) { whole(_1) } / cheapest)
    end

    def turns
      { "none" => -> { in_loop(:no_tool) },
        "pf2-bpf --mode cpu" => -> { in_loop(:ours, "--mode", "cpu", frequency: FREQUENCY) },
        "perf --call-graph dwarf" => (-> { in_loop(:perf, frequency: FREQUENCY) } if perf?),
        "rbspy --nonblocking" => (-> { in_loop(:rbspy, frequency: FREQUENCY) } if rbspy?),
        **GEMS.to_h { |name| [name, (-> { gem_cost(name) } if Dir["#{PEERS}/gems/specifications/#{name}-*"].any?)] } }
    end

    def in_loop(tool, *options, gem: nil, **settings)
      env = { "RUBYLIB" => Dir["#{PEERS}/gems/gems/*/lib"].join(":") }
      target = start_workload(workload("deep_loop"), *gem, ruby: RUBY, extensions: [workload("stolen.c")], env:)
      send(tool, [target.pid], *options, **settings) { target.tell(SECONDS).next_report }
    ensure
      target&.kill
    end

    # A gem's helper threads are in the target. Its time to stop and to save is left out.
    def gem_cost(name)
      in_loop(:no_tool, gem: name).tap do |cost|
        cost.seconds = SECONDS
        cost.rate = cost.observed[:samples] / SECONDS
      end
    end
  end
end
