# frozen_string_literal: true

require "socket"
require_relative "support/helper"
require_relative "support/client"
require_relative "support/heaps"

# A leak is planted in Redmine, and is to be found under load.
class RedmineMemoryTest < E2E::Test
  include E2E::Heaps

  APP = File.join(E2E::ROOT, "scripts/redmine-app")
  LEAK = File.join(E2E::WORKLOADS, "redmine_leak.rb")
  SECONDS = Integer(ENV.fetch("LEAK_SECONDS", 8))

  def test_the_heap_is_reached_and_the_leak_has_its_holder_and_its_line
    server, port = start_warm_server
    collect(port)
    heap = heap_of(server)
    note_figure "reached", heap.values_at(:reached_objects, :objects)

    assert_operator heap[:reached_objects], :>=, 0.97 * heap[:objects]
    start(APP, "load", port, 600, 2)

    assert_holder_grew server
    assert_line_retains server, port
  end

  private

  def start_warm_server
    require_root
    execute!(APP, "install")
    port = TCPServer.open("127.0.0.1", 0) { _1.addr[1] }
    server = start(APP, "serve", port, env: { "TMPDIR" => tmp, "REDMINE_PRELOAD" => LEAK })
    execute!(APP, "requests", port, 40)
    [E2E::Child.children_of(server.pid).first || server.pid, port]
  end

  def collect(port) = E2E::Client.new(port).run([["collect", "/collect"]])

  def assert_holder_grew(pid)
    heap = heap_of(pid, "-d", SECONDS, "-o", tmp("heap.pf2"), "-o", "-")
    note_figure "heap -d", pf2!("report", tmp("heap.pf2")).stdout

    assert_equal "Audit::TRAIL", heap.dig(:growth, :holders, 0, :path)
    assert_includes heap[:advice].map { _1[:topic] }, "leak"
  end

  def assert_line_retains(pid, port)
    recording = record_while("-p", pid, "--retained") { sleep(SECONDS) && collect(port) }
    line = File.readlines(LEAK).index { _1.end_with?("# leak\n") } + 1
    note_figure "--retained", text = recording.report

    assert_match(/redmine_leak\.rb:#{line}$/, text[/^  Made, and still alive.*\n(.*)/, 1], text)
  end
end
