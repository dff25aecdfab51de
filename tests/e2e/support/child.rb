# frozen_string_literal: true

require "json"
require_relative "environment"

module E2E
  # A process that a test started, in a process group of its own. Its output goes to files, so it never blocks.
  class Child
    AS_NOBODY = ["setpriv", "--reuid=#{NOBODY}", "--regid=#{NOBODY}", "--clear-groups"].freeze
    # What the tests' own Ruby, or sudo, would otherwise pass on.
    UNSET = %w[RUBYOPT RUBYLIB GEM_HOME GEM_PATH BUNDLE_GEMFILE SUDO_UID SUDO_GID SUDO_USER].to_h { [_1, nil] }.freeze

    attr_reader :argv, :directory

    # `within` is a PidNamespace; `unprivileged` runs it as nobody; `prefix` is a command that execs the rest.
    def initialize(argv, env: {}, chdir: nil, within: nil, unprivileged: false, prefix: [])
      @argv = argv.map(&:to_s)
      @within = within
      @directory = E2E.directory(File.basename(@argv.first))
      @lines_read = 0
      chdir ||= @directory
      command = [*within&.enter(chdir), *prefix, *(AS_NOBODY if unprivileged), *@argv]
      @waiter = Process.detach(launch(UNSET.merge(env), command, chdir))
    end

    # As the tests see it, also when it runs in a pid namespace.
    def pid
      return @waiter.pid unless @within

      @pid ||= E2E.wait_until("#{self} to start") { Child.children_of(@waiter.pid).first || (!alive? && @waiter.pid) }
    end

    # As it sees itself.
    def inner_pid = Integer(File.read("/proc/#{pid}/status")[/^NSpid:.*?(\d+)$/, 1])

    def stdout = File.read(File.join(directory, "stdout"), encoding: Encoding::UTF_8)

    def stderr = File.read(File.join(directory, "stderr"), encoding: Encoding::UTF_8)

    def alive? = @waiter.alive?

    def signal(name) = tap { alive? ? Process.kill(name, pid) : raise(Errno::ESRCH, to_s) }

    # Sends a line to its standard input, which Workload.wait reads.
    def tell(line = "go") = tap { @stdin.puts(line) }

    def close_stdin = tap { @stdin.close }

    # Waits until all of a stream so far matches, and returns the match.
    def wait_for(pattern, stream = :stdout)
      await("#{pattern.inspect} on #{stream}") { public_send(stream).scrub.match(pattern) }
    end

    # Waits for the next value that the workload gave to Workload.report. Keys are symbols.
    def next_report
      await("a report") { reports[@lines_read] }.tap { @lines_read += 1 }
    end

    def reports = stdout.scrub.scan(/^report: (.*)\n/).map { |(json)| JSON.parse(json, symbolize_names: true) }

    def wait(timeout: PATIENCE)
      @waiter.join(timeout) or raise Timeout, "waited #{timeout} s for the end of #{describe}"
      self
    end

    # Waits for its end. As in a shell, a death by signal N gives 128 + N.
    def status
      result = wait && @waiter.value
      result.exitstatus || (128 + result.termsig)
    end

    def success? = status.zero?

    def stop(name = "INT")
      signal(name) if alive?
      wait
    end

    # Kills what is left of its process group. Once all of that has gone, the number may be a stranger's.
    def kill
      @stdin.close
      Process.kill("KILL", -@waiter.pid) if alive? || !File.exist?("/proc/#{@waiter.pid}")
    rescue Errno::ESRCH
      nil
    ensure
      @waiter.join
    end

    def to_s = argv.join(" ")[0, 400]

    def describe = "`#{self}`\n--- stdout\n#{tail(stdout)}--- stderr\n#{tail(stderr)}"

    def self.children_of(pid)
      Dir["/proc/[0-9]*/stat"].filter_map do |path|
        Integer(path[/\d+/]) if Integer(File.binread(path).rpartition(") ").last.split[1]) == pid
      rescue Errno::ENOENT, Errno::ESRCH
        nil
      end
    end

    private

    def launch(env, command, chdir)
      reader, @stdin = IO.pipe
      Process.spawn(env, [command.first, command.first], *command.drop(1),
                    in: reader, out: File.join(directory, "stdout"), err: File.join(directory, "stderr"),
                    chdir:, pgroup: true)
    ensure
      reader.close
    end

    def await(what)
      E2E.wait_until(what) do
        was_alive = alive?
        yield || (!was_alive && raise("ended with status #{status} before #{what}: #{describe}"))
      end
    rescue Timeout => e
      raise Timeout, "#{e.message} from #{describe}"
    end

    def tail(text) = text.scrub.lines.last(30).map { "#{_1.chomp[0, 300]}\n" }.join
  end

  # A pid namespace with its own /proc. A profiler in it sees only what a test puts there.
  class PidNamespace
    # As pid 1, bash reaps orphans.
    COMMAND = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
               "bash", "-c", "sleep infinity & echo ready; wait"].freeze

    def initialize(holder)
      holder.wait_for(/^ready$/)
      @init = Child.children_of(holder.pid).first
    end

    # The command that runs the rest of its arguments inside.
    def enter(directory) = ["nsenter", "--target=#{@init}", "--pid", "--mount", "--root", "--wd=#{root}#{directory}"]

    # Its file systems, from outside.
    def root = "/proc/#{@init}/root"
  end
end
