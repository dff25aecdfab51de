# frozen_string_literal: true

module E2E
  # Runs `pf2-bpf heap`.
  module Heaps
    # The JSON of the first process. The result of the command is in `@heap`.
    def heap_of(pid, *options,
                **how)
      processes_in(@heap = pf2!("heap", "-p", pid, "-f", "json", *options, **how)).first
    end

    def processes_in(child) = JSON.parse(child.stdout, symbolize_names: true).fetch(:processes)

    def named(rows, name) = rows.find { _1[:name] == name } || { objects: 0, bytes: 0 }

    # A figure of /proc/PID/smaps_rollup, in bytes.
    def rollup(pid, field) = Integer(File.read("/proc/#{pid}/smaps_rollup")[/^#{field}:\s*(\d+)/, 1]) * 1024
  end
end
