# frozen_string_literal: true

require "open3"
require "shellwords"
require_relative "environment"

module E2E
  # A shell in a tmux server of the test's own. Its working directory is the test's.
  class Terminal
    def initialize(test, columns: 120, rows: 40)
      @socket = test.tmp("tmux")
      @tmux = test.require_command("tmux")
      test.start(@tmux, "-u", "-S", @socket, "-f", "/dev/null", "-D", env: { "TMUX" => nil })
      E2E.wait_until("tmux to listen") { File.socket?(@socket) }
      tmux("new-session", "-d", "-x", columns, "-y", rows, "-c", test.tmp,
           "env", "PS1=$ ", "HISTFILE=", "bash", "--norc")
      wait_for(/^\$/)
    end

    # Types a command line. When that ends, the shell prints "status N".
    def run(*argv)
      tmux("send-keys", "-l", "clear; #{argv.map(&:to_s).shelljoin}; echo status $?")
      press "Enter"
    end

    def press(*keys) = keys.each { tmux("send-keys", _1) }

    def resize(columns, rows) = tmux("resize-window", "-x", columns, "-y", rows)

    def screen = tmux("capture-pane", "-p")

    # One of tmux's variables.
    def [](name) = tmux("display-message", "-p", "\#{#{name}}").chomp

    # Waits until the screen matches, and returns it. The first look may catch it half drawn, so there are two.
    def wait_for(pattern)
      E2E.wait_until(pattern.inspect) { screen.match?(pattern) && screen.then { _1 if _1.match?(pattern) } }
    rescue Timeout => e
      raise Timeout, "#{e.message} on\n#{screen}"
    end

    def close = tmux("kill-server")

    private

    def tmux(*arguments)
      output, status = Open3.capture2e(@tmux, "-u", "-N", "-S", @socket, *arguments.map(&:to_s))
      status.success? ? output.force_encoding(Encoding::UTF_8) : raise("tmux #{arguments.join(' ')}: #{output}")
    end
  end
end
