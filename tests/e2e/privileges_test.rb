# frozen_string_literal: true

require_relative "support/client"
require_relative "support/gem"

# The table of least privileges in docs/deploy.md. The profiler is root with few capabilities, and its target is nobody.
class PrivilegesTest < E2E::Test
  include E2E::WithGem

  parallelize_me!

  LEAST = %w[bpf perfmon sys_ptrace].freeze
  BUILDS = Rubies.named("conda-3.4")

  test_each "the_least_give_all_but_probes_and_the_kernels_names", BUILDS do |ruby|
    recording = record_with([], "--alloc", "--probes", "always", ruby:)

    %w[cpu wall gvl-wait gc alloc].each { refute_empty recording.folded(metric: _1), _1 }
    assert_equal %w[sampled sampled], recording.process.values_at(:gvl_method, :gc_method)
    assert_empty kernel_names(recording)
    %w[CAP_SYS_ADMIN CAP_SYSLOG].each { assert_equal 1, recording.profiler.stderr.scan(_1).size, _1 }
  end

  def test_the_least_give_requests_and_peers
    workload = start_workload("served", "own", "tcp", unprivileged: true)
    ports = workload.next_report
    client = E2E::Client.new(ports[:address])
    recording = record_while("-p", workload.pid, prefix: holding([])) { client.run([%w[list /list/1]] * 5) }

    assert_equal [["admin/orders#index", 5]], recording.summary[:endpoints].map { _1.values_at(:name, :count) }
    refute_empty recording.folded(metric: "wall", by: "wait").with("tcp 127.0.0.1:#{ports[:database]}")
  end

  test_each "sys_admin_adds_probes_and_syslog_the_kernels_names", BUILDS do |ruby|
    recording = record_with(%w[sys_admin syslog], "--probes", "always", ruby:)

    assert_equal %w[probes probes], recording.process.values_at(:gvl_method, :gc_method)
    refute_empty kernel_names(recording)
  end

  def test_dac_read_search_and_checkpoint_restore_reach_a_private_and_a_deleted_libruby
    require_root
    directory = unprivileged_directory.tap { File.chmod(0o700, _1) }
    ruby = Rubies.own
    library = File.join(directory, ruby.config("LIBRUBY_SONAME"))
    FileUtils.cp(File.join(ruby.config("archlibdir"), File.basename(library)), library)
    pid = start_workload("spin", ruby:, unprivileged: true, env: { "LD_LIBRARY_PATH" => directory }).pid

    assert_equal [false, true], [[], %w[dac_read_search]].map { attaches?(pid, _1) }
    File.unlink(library)

    assert_equal [false, true], [%w[dac_read_search], %w[dac_read_search checkpoint_restore]].map { attaches?(pid, _1) }
  end

  def test_the_gem_starts_the_program_for_a_user_who_has_the_least_as_ambient_capabilities
    require_root
    list = LEAST.map { "+#{_1}" }.join(",")
    prefix = [*E2E::Child::AS_NOBODY, "--inh-caps=#{list}", "--ambient-caps=#{list}"]
    command = workload_command("gem_profile", "block", out = unprivileged_directory, flags: gem_flags, public: true)
    env = { "PF2_BPF_SOCKET" => tmp("none"), "PF2_BPF_PROGRAM" => public_copy(E2E::PROGRAM) }
    execute!(*command, prefix:, env:)

    refute_empty Folded.parse(File.read("#{out}/out.folded")).with("Object#in_thread")
  end

  def test_a_shifted_clock_is_refused_in_the_profiler_and_harmless_in_a_target
    require_root
    shifted = %w[unshare --time --monotonic 1000 --fork]
    refused = pf2("-d", "10ms", "-o", tmp("out.pf2"), "--", "true", prefix: shifted)
    started = E2E.now
    recording = record_command(*shifted, Rubies.default.path, "--disable-gems", "-e", "sleep 1")

    assert_equal 1, refused.status
    assert_match(/time namespace.*outside/m, refused.stderr)
    assert_includes 0.8..(E2E.now - started), recording.folded(metric: "wall").with("Kernel#sleep").total / 1e6
  end

  private

  def holding(more) = ["setpriv", "--bounding-set=-all,#{(LEAST + more).map { "+#{_1}" }.join(',')}"]

  def record_with(more, *options, ruby:)
    record_attached(start_workload("collects", ruby:, unprivileged: true), "-F", 997, *options, prefix: holding(more))
  end

  def attaches?(pid, more) = pf2("-q", "-p", pid, "-d", "10ms", "-o", tmp("out.pf2"), prefix: holding(more)).success?

  def kernel_names(recording) = recording.folded(metric: "wall").frames.grep(/\A\w+_\[k\]\z/)
end
