# frozen_string_literal: true

require_relative "connection"
require_relative "profile"
require_relative "program"
require_relative "sampling"

module Pf2
  module BPF
    # One profile in progress, taken by the agent if one listens and else by a program of our own.
    class Session
      DEFAULT_SOCKET = "/run/pf2-bpf/agent.sock"

      def initialize(sampling)
        @sampling = sampling
        @pid = Process.pid
        @claim = [true]
        @connection = connect
      end

      # A forked child inherits the object, but the profile is its parent's.
      def running?
        @pid == Process.pid && !@claim.empty?
      end

      # Of threads that stop it at once, one gets the profile and the others nil.
      def stop(output)
        @sampling.check_metric(output.metric)
        return unless @claim.pop

        begin
          fetch(output)
        ensure
          @connection.close
        end
      end

      private

      def connect
        path = ENV.fetch("PF2_BPF_SOCKET", DEFAULT_SOCKET)
        begin
          socket = UNIXSocket.new(path)
        rescue SystemCallError, ArgumentError => e
          return launch("no agent answers at #{path} (#{e.message.sub(/ - .*/m, '')})")
        end
        Connection.start(socket, @sampling)
      end

      def launch(no_agent)
        Program.start(@sampling)
      rescue Unavailable => e
        raise Unavailable, <<~TEXT.chomp, cause: nil
          cannot profile this process: #{no_agent}, and #{e.message}
          Either run the agent, which needs no rights in this process (PF2_BPF_SOCKET names another path):
              sudo pf2-bpf agent --socket #{DEFAULT_SOCKET}
          or have pf2-bpf on PATH (or in PF2_BPF_PROGRAM) and run as root, or with CAP_BPF, CAP_PERFMON and
          CAP_SYS_PTRACE as ambient capabilities.
        TEXT
      end

      def fetch(output)
        answer = @connection.ask(output.request(@sampling.time_mode), "profile")
        cut = answer.fetch("cut").positive?
        warn "pf2-bpf: the profile reached a limit of time or size, and lacks its end" if cut
        Profile.new(data: @connection.read(answer.fetch("size")), format: output.format,
                    samples: answer.fetch("samples"), lost: answer.fetch("lost"), cut: cut)
      end
    end
  end
end
