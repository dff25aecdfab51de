# frozen_string_literal: true

require_relative "support/helper"

# Other tests rely on what the harness says of each build, and on its isolation.
class HarnessTest < E2E::Test
  parallelize_me!

  test_each "build_is_what_the_matrix_says" do |ruby|
    workload = start_workload("spin", ruby:, unprivileged: Process.euid.zero?)
    mapped = File.read("/proc/#{workload.pid}/maps")
    interpreter = mapped[%r{/\S*libruby\S*}] || File.readlink("/proc/#{workload.pid}/exe")
    sections = execute!("readelf", "--sections", "--wide", interpreter).stdout

    assert_equal ruby.version, ruby.config("RUBY_API_VERSION")
    assert_equal ruby.stripped?, !sections.include?(".symtab")
    assert_equal ruby.usdt?, sections.include?(".note.stapsdt")
    assert_equal ruby.static?, !mapped.include?("libruby")
    assert_equal ruby.musl?, mapped.include?("musl")
  end

  def test_process_in_a_pid_namespace_has_two_pids_and_dies_with_the_test
    workload = start_workload("spin", 0.01, within: pid_namespace)
    pid = workload.pid

    assert_equal workload.inner_pid, workload.tell.next_report[:pid]
    refute_equal pid, workload.inner_pid
    kill_children

    assert wait_until("the workload's end") { !File.exist?("/proc/#{pid}/exe") }
  end
end
