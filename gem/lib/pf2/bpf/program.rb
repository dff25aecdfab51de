# frozen_string_literal: true

require_relative "connection"

module Pf2
  module BPF
    # Starts `pf2-bpf attend`, which does for one client, on its standard input, what the agent does on its socket.
    # It ends when this process does, or hangs up.
    module Program
      # Only the platform gem has it.
      CARRIED = File.expand_path("../../../libexec/pf2-bpf", __dir__.to_s)

      class << self
        def start(sampling)
          IO.pipe do |log, log_end|
            socket = launch(ENV.fetch("PF2_BPF_PROGRAM") { File.executable?(CARRIED) ? CARRIED : "pf2-bpf" }, log_end)
            begin
              Connection.start(socket, sampling)
            rescue Error => e
              said = log.read_nonblock(Connection::MAX_LINE, exception: false)
              raise Unavailable, "the program failed:\n#{said.is_a?(String) ? Labels.text(said).chomp : e.message}"
            end
          end
        end

        private

        # The program forks at once, out of the way of Process.waitall, unless it would only come back to us.
        def launch(program, log)
          ours, theirs = UNIXSocket.pair
          pid = Kernel.spawn(program, "attend", in: theirs, out: File::NULL, err: log, close_others: true)
          reaper = Process.detach(pid)
          reaper.join unless Process.pid == 1
          ours
        rescue SystemCallError => e
          ours&.close
          raise Unavailable, "the program cannot be run (#{e.message})."
        ensure
          theirs&.close
        end
      end
    end
  end
end
