# frozen_string_literal: true

require "zlib"
require_relative "helper"

module E2E
  # Running workloads that use the gem, and an agent for them to ask.
  module WithGem
    LIBRARY = File.join(ROOT, "gem/lib")

    # With no `socket` the gem finds no agent, and starts the program.
    def start_with_gem(name, *arguments, socket: tmp("no-agent"), flags: [], env: {}, **how)
      env = { "PF2_BPF_SOCKET" => socket, "PF2_BPF_PROGRAM" => public_copy(PROGRAM) }.merge(env)
      start_workload(name, *arguments, flags: [*gem_flags, *flags], env:, **how)
    end

    def gem_flags = ["-w", "-I#{public_copy(LIBRARY)}", "-rpf2/bpf"]

    # Runs one scenario of a workload that has several, and returns its report.
    def scenario(workload, name, *arguments, **how)
      child = start_with_gem(workload, name, *arguments, **how).close_stdin
      assert_equal 0, child.status, child.describe
      refute_match(%r{pf2/bpf.*warning}, child.stderr)
      child.reports.last
    end

    # Returns the path of its socket.
    def start_socket_agent(*arguments, **how)
      require_root
      path = File.join(E2E.directory("run"), "agent.sock")
      @agent = start_pf2("agent", "--verbose", "--socket", path, *arguments, **how)
      @agent.wait_for(/the gem can ask/, :stderr)
      path
    end

    # What the viewer's page carries: its strings as JSON, and then its numbers.
    def self.page_data(html) = Zlib.inflate(html.b[/<script id="recording"[^>]*>([^<]*)/, 1].unpack1("m"))
  end
end
