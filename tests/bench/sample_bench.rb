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
      goal "a sample at Rails' depth, less the bare interrupt / the last release's",
           less_interrupt(costs) / less_interrupt(results["pf2-bpf --mode cpu, last release"]), at_most: 0.5
      against_vernier(costs, results["vernier"]) if results["vernier"]
    end

    private

    # Seconds a sample, beyond what the loop loses with no profiler.
    def stolen(cost) = (cost.observed[:stolen] - (@baseline * cost.seconds)) / cost.samples

    def whole(cost) = stolen(cost) + (cost.own / cost.samples)

    def less_interrupt(costs) = Figure.of(costs) { whole(_1) - timer_cost(FREQUENCY) }

    def against_vernier(costs, vernier)
      theirs = Figure.of(vernier) { whole(_1) }
      show "a sample / Vernier's", Figure.of(costs) { whole(_1) } / theirs
      show "the same, less the bare interrupt", less_interrupt(costs) / theirs
    end

    def turns
      { "none" => -> { in_loop(:no_tool) },
        **beside_release("pf2-bpf --mode cpu") { in_loop(:ours, "--mode", "cpu", frequency: FREQUENCY, program: _1) },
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
