# frozen_string_literal: true

# Frees nine of each ten buffers, so that malloc can give nothing back. Reports what is kept and what is free.

SIZE = 20_000
all = Array.new(4_000) { "x" * SIZE }
kept = all.each_slice(10).map { |first, *others| others.each(&:clear) && first }
Workload.report(kept: kept.size * SIZE, freed: (all.size - kept.size) * SIZE)
Workload.ready
Workload.wait
