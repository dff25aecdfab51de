# frozen_string_literal: true

require_relative "support/helper"

# Ruby is found by what a process has mapped, however it was built, started or named; or it is refused in plain words.
class FindingTest < E2E::Test
  parallelize_me!

  SYSTEM_RUBY = Rubies["debian-3.1"]
  BOOT_SECONDS = 3 # until then, a VM that does not validate is taken to be booting

  def test_with_no_target_every_ruby_is_found_present_or_future_and_none_outside
    within = pid_namespace
    outside = start_workload("spin")
    workloads = Rubies.all.map { start_workload("spin", 0.15, ruby: _1, within:) }
    start("sh", "-c", "while :; do sleep 0.1; done", within:)
    recording = record_while("-F", 997, within:) do
      workloads += Rubies.all.map { start_workload("spin", 0.15, ruby: _1, within:) }
      outside.tell.next_report
      workloads.map { _1.tell.next_report }
    end

    assert_equal recording.truth.map { _1[:pid] }.sort, recording.processes.map { _1[:pid] }.sort
    recording.truth.each { assert_named recording, _1 }
  end

  test_each "library_with_thread_locals_in_ld_preload_changes_nothing" do |ruby|
    # The plain one comes first, so that what is learnt from it must not be taken for the other's.
    preloads = [nil, ruby.extension("thread_locals.c")]
    workloads = preloads.map { start_workload("spin", ruby:, env: { "LD_PRELOAD" => _1 }) }
    recording = record_while("-p", workloads.map(&:pid).join(","), "-F", 997) { workloads.map { _1.tell.next_report } }

    recording.truth.each { assert_named recording, _1 }
  end

  test_each "jemalloc_changes_nothing", Rubies.named("debian-3.1", "stripped-4.0") do |ruby|
    jemalloc = Dir["/usr/lib/*/libjemalloc.so.2"].first or skip "jemalloc is not installed: it comes with libjemalloc2"

    assert_profiles start_workload("spin", ruby:, env: { "LD_PRELOAD" => jemalloc })
  end

  test_each "renamed_executable_without_libruby_is_found", Rubies.all.select(&:static?) do |ruby|
    execute!("strip", "-o", tmp("app-server"), ruby.path)

    assert_profiles start_ready(tmp("app-server"), *workload_command("spin", ruby:).drop(1))
  end

  test_each "libruby_loaded_by_dlopen_is_found", Rubies.named("debian-3.1", "stripped-3.4") do |ruby|
    execute!("gcc", "-O2", "-no-pie", File.join(E2E::WORKLOADS, "embedder.c"), "-o", tmp("host"))
    library = Dir[File.join(ruby.config("libdir"), "{,*/}#{ruby.config('LIBRUBY_SO')}")].first

    assert_profiles start_ready(tmp("host"), library, *workload_command("spin", ruby:).drop(1))
  end

  def test_process_with_a_rewritten_title_and_an_odd_comm_is_found_and_named_intact
    recording = assert_profiles(start_workload("renamed", "web: worker (2) [idle]", "a) b;c 7"))

    assert_equal "web: worker (2) [idle]", recording.process[:command]
    assert_equal Process.pid, recording.sql("SELECT parent_pid FROM process").first[:parent_pid]
  end

  def test_exec_into_another_ruby_is_followed
    second = Rubies.all.last
    recording = record_command(Rubies.default.path, "--disable-gems", "-e", "sleep 0.3; exec(*ARGV)",
                               *workload_command("spin", 0.5, ruby: second), options: ["-F", 997])
    versions = [Rubies.default, second].map { _1.config("RUBY_PROGRAM_VERSION") }

    assert_equal(versions, recording.processes.map { _1[:ruby] })
    assert_named recording, recording.truth
  end

  def test_unknown_patch_release_is_read
    assert_equal "3.1.9", assert_profiles(start_as_version("3.1.9")).process[:ruby]
  end

  def test_unknown_minor_release_is_read_right_or_refused_by_its_version
    assert_right_or_refused "3.9.2"
  end

  def test_ruby_that_does_not_have_its_versions_layout_is_read_right_or_refused
    assert_right_or_refused "3.4.2"
  end

  def test_each_refusal_has_its_own_note
    refused = Array.new(2) { start_as_version("9.9.9", tmp("copy#{_1}")) }
    workload = start_workload("spin", 0.05)
    recording = record_while("-p", [*refused, workload].map(&:pid).join(",")) { workload.tell.next_report }
    notes = recording.summary[:notes].select { _1[:topic] == "refused" }

    assert_equal refused.map(&:pid).sort, notes.map { _1[:pid] }.sort
  end

  def test_libruby_that_was_replaced_since_the_start_is_read_through_the_process
    FileUtils.cp(libruby, copy = tmp(File.basename(libruby)))
    workload = start_workload("spin", ruby: SYSTEM_RUBY, env: { "LD_LIBRARY_PATH" => tmp })
    FileUtils.rm(copy)
    FileUtils.cp("/bin/true", copy)

    assert_profiles workload
  end

  def test_in_a_mount_namespace_the_targets_own_file_is_read
    require_root
    File.binwrite(decoy = tmp(File.basename(libruby)), libruby_as_version("3.4.2"))
    prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', libruby, decoy]
    workload = start_workload("spin", ruby: SYSTEM_RUBY, env: { "LD_LIBRARY_PATH" => tmp }, prefix:)

    assert_equal "3.1.2", assert_profiles(workload).process[:ruby]
  end

  # /usr/bin/ruby and libc.so.6 are other files outside.
  test_each "in_a_chroot_the_targets_own_files_are_read", Rubies.named("debian-3.3") do |ruby|
    require_root
    script = %w[support/workload.rb workloads/spin.rb].map { File.read(File.join(__dir__, _1)) }.join
    recording = assert_profiles(start_ready("chroot", ruby.root, "/usr/bin/ruby", "--disable-gems", "-e", script))

    assert_equal ruby.config("RUBY_PROGRAM_VERSION"), recording.process[:ruby]
    assert_operator recording.samples[:native_incomplete], :<, 0.05 * recording.samples[:taken]
  end

  def test_ruby_in_a_pid_namespace_below_the_profilers_has_the_pid_that_the_profiler_sees
    within = pid_namespace
    holder = start_workload("spin", within:, prefix: %w[unshare --pid --fork --mount-proc])
    _, middle, inner = File.read("/proc/#{E2E::Child.children_of(holder.pid).first}/status")[/^NSpid:(.*)/, 1].split
    recording = record_while("-F", 997, within:) { holder.tell.next_report }

    assert_equal "1", inner
    assert_named recording, recording.truth.merge(pid: Integer(middle))
    assert_includes recording.process[:threads].map { _1[:tid] }, Integer(middle)
  end

  def test_missing_cap_sys_ptrace_is_named
    require_root
    workload = start_workload("spin", unprivileged: true)
    profiler = pf2("record", "-p", workload.pid, "-d", 1, prefix: %w[setpriv --bounding-set=-sys_ptrace])

    assert_equal 1, profiler.status, profiler.describe
    assert_includes profiler.stderr, "CAP_SYS_PTRACE"
  end

  private

  def start_ready(*command) = start(*command).tap { _1.wait_for(/^ready$/) }

  def assert_profiles(workload)
    record_attached(workload, "-F", 997).tap { assert_named _1, _1.truth }
  end

  # Most of what spin.rb reported is under its method, and no frame lacks a name.
  def assert_named(recording, truth)
    stacks = recording.ruby_stacks(pid: truth[:pid])

    assert_cpu 0.2, truth[:cpu_s], recording, stacks.with_run("Spinner#work", "Workload.spin"),
               "CPU seconds of #{recording.process(truth[:pid]).slice(:pid, :ruby)}"
    assert_empty stacks.with("Spinner#work").with(/\A\[(unknown|truncated)/)
  end

  def libruby = SYSTEM_RUBY.path && "/usr/lib/x86_64-linux-gnu/libruby-3.1.so.3.1"

  def libruby_as_version(version)
    api_version = ->(text) { [*text.split(".").first(2).map(&:to_i), 0].pack("l3") }
    library = File.binread(libruby).gsub("\x003.1.2\0", "\0#{version}\0").gsub("ruby 3.1.2", "ruby #{version}")
    # The core methods that are written in Ruby are compiled in, with a header that must have the same version.
    library.gsub!("YARB#{api_version.call('3.1')[0, 8]}".b) { "YARB#{api_version.call(version)[0, 8]}".b }
    # In this file, the address of read-only data is also its offset.
    address = execute!("nm", "--dynamic", libruby).stdout[/^(\h+) R ruby_api_version/, 1].hex

    assert_equal api_version.call("3.1"), library[address, 12]
    library.tap { _1[address, 12] = api_version.call(version) }
  end

  def start_as_version(version, directory = tmp)
    FileUtils.mkdir_p(directory)
    File.binwrite(File.join(directory, File.basename(libruby)), libruby_as_version(version))
    start_workload("spin", ruby: SYSTEM_RUBY, env: { "LD_LIBRARY_PATH" => directory })
  end

  def assert_right_or_refused(version)
    require_root
    workload = start_as_version(version)
    sleep BOOT_SECONDS
    profiler = start_pf2("record", "--verbose", "-p", workload.pid, "-F", 997, "-o", tmp("out.pf2"))
    wait_until("sampling or a refusal") { !profiler.alive? || profiler.stderr.match?(SAMPLING) }
    truth = workload.tell.next_report
    return assert_named(Recording.new(tmp("out.pf2")), truth) if profiler.stop.success?

    assert_equal 1, profiler.status
    assert_includes pf2("record", "-p", workload.pid).stderr, version
  end
end
