# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/cgroups"

# What `doctor` says, held against what a recording then does.
class DoctorTest < E2E::Test
  include E2E::Cgroups

  parallelize_me!

  SYSTEM_RUBY = Rubies["debian-3.1"]

  def setup = require_root

  # Whatever the case, a "no" has a cause and a cure, and the status follows the verdict.
  def doctor(*arguments, **how)
    run = pf2("doctor", "-f", "json", *arguments, **how)
    JSON.parse(run.stdout, symbolize_names: true).tap do |report|
      assert_equal [report[:can_record] ? 0 : 1, ""], [run.status, run.stderr]
      [report[:host], *report[:processes].map { _1[:checks] }].flat_map(&:values).each do |finding|
        refute_empty finding[:detail]
        assert_equal finding[:ok] == true, finding[:cure].nil?, finding
      end
    end
  end

  def assert_no(cause, cure, finding)
    assert_same false, finding[:ok], finding
    assert_match cause, finding[:detail]
    assert_match cure, finding[:cure]
  end

  def hiding(path) = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', path]

  def with_capabilities(*names)
    list = ["-all", *names.map { "+#{_1}" }].join(",")
    ["setpriv", "--bounding-set=#{list}", "--inh-caps=-all"]
  end

  def yama_scope = Dir["/proc/sys/kernel/yama/ptrace_scope"].sum { File.read(_1).to_i }

  def features_of(recording)
    process = recording.process
    { layout: true, names: recording.folded(metric: "wall", frames: "ruby").frames.include?("Workload.wait"),
      native_frames: recording.summary.dig(:ticks, :native_incomplete).zero?,
      gvl: !process[:gvl_method].nil?, gc: !process[:gc_method].nil?,
      gvl_probes: !recording.profiler.stderr.include?("no GVL probes"),
      gc_probes: !recording.profiler.stderr.include?("no GC probes"),
      allocations: !recording.profiler.stderr.include?("cannot sample the allocations") }
  end

  { "conda-2.7" => %i[gvl_probes allocations], "debian-3.1" => %i[gvl_probes],
    "debian-3.3" => %i[gvl_probes gc_probes], "conda-4.0" => [] }.each do |name, missing|
    test_each("it promises what a recording gets", Rubies.named(name)) do |ruby|
      workload = start_workload("spin", 0.1, ruby:)
      process, = doctor("-p", workload.pid)[:processes]
      recording = record_while("-p", workload.pid, "--probes", "always", "--alloc") { workload.tell.next_report }

      assert_equal recording.process.values_at(:pid, :ruby, :command), process.values_at(:pid, :ruby, :command)
      assert_includes File.read("/proc/#{workload.pid}/maps"), process[:interpreter]
      assert_equal missing, process[:checks].reject { |_, finding| finding[:ok] }.keys
      assert_equal missing, features_of(recording).reject { |_, is_there| is_there }.keys
    end
  end

  def test_with_no_target_it_finds_each_ruby_and_needs_none
    within = pid_namespace

    assert_equal [true, []], doctor(within:).values_at(:can_record, :processes)
    pids = Array.new(2) { start_workload("spin", within:).inner_pid }

    assert_equal pids, doctor(within:)[:processes].map { _1[:pid] }
  end

  def test_a_pid_brings_its_descendants_and_a_cgroup_those_below_it
    parent = start("sh", "-c", '"$@"; exit', "sh", *workload_command("spin"), prefix: inside(cgroup("chosen/below")))
    parent.wait_for(/^ready$/)
    start_workload("spin", prefix: inside(cgroup("other")))

    [["-p", "#{parent.pid},#{parent.pid}"], ["--cgroup", cgroup("chosen")]].each do |target|
      assert_equal E2E::Child.children_of(parent.pid), doctor(*target)[:processes].map { _1[:pid] }
    end
  end

  def test_without_privileges_it_still_reads_the_users_own_ruby
    within = pid_namespace
    own = start_workload("spin", ruby: SYSTEM_RUBY, unprivileged: true, within:)
    start_workload("spin", within:)
    report = doctor(unprivileged: true, within:)

    refute report[:can_record]
    assert_no(/lacks CAP_BPF and CAP_PERFMON/, /sudo/, report.dig(:host, :capabilities))
    assert_equal [true, nil], %i[btf bpf].map { report.dig(:host, _1, :ok) }
    assert_operator report[:unreadable_processes], :>=, 3
    assert_equal [[own.inner_pid, "3.1.2"]], report[:processes].map { _1.values_at(:pid, :ruby) }
    assert_equal yama_scope.zero?, report.dig(:processes, 0, :checks, :layout, :ok)
  end

  def test_missing_capabilities_are_named
    workload = start_workload("spin", ruby: SYSTEM_RUBY, unprivileged: true)
    blind = doctor("-p", workload.pid, prefix: with_capabilities("sys_admin"))

    refute blind[:can_record]
    assert_no(/CAP_SYS_PTRACE/, /sudo/, blind.dig(:host, :ptrace))
    assert_no(/read/, /sudo/, blind.dig(:processes, 0, :checks, :layout))

    sidecar = doctor("-p", workload.pid, prefix: with_capabilities("bpf", "perfmon", "sys_ptrace"))

    assert_no(/CAP_SYS_ADMIN/, /sampling gives/, sidecar.dig(:processes, 0, :checks, :gc_probes))
    assert sidecar.dig(:processes, 0, :checks, :names, :ok)
  end

  def test_what_the_host_lacks_is_named
    target = ["-p", start_workload("spin").pid]
    without_btf = doctor(*target, prefix: hiding("/sys/kernel/btf"))

    refute without_btf[:can_record]
    assert_no(/no BTF/, /CONFIG_DEBUG_INFO_BTF/, without_btf.dig(:host, :btf))
    assert_no(/quota of 0\.9 cores/, /Remove/,
              doctor(*target, prefix: inside(cgroup_with_quota(90))).dig(:host, :no_cpu_quota))
  end

  def test_a_target_that_cannot_be_recorded_fails
    report = doctor("-p", start("sh", "-c", "echo ready; exec sleep 600").tap { _1.wait_for(/ready/) }.pid)

    refute report[:can_record]
    assert_no(/not Ruby/, /pid of a Ruby process/, report.dig(:processes, 0, :checks, :layout))
    absent = pf2("doctor", "-p", 4_194_305)

    assert_equal [1, 2], [absent.status, pf2("doctor", "--", "true").status]
    assert_match(/no process with pid 4194305\n  Check/, absent.stderr)
  end

  def test_the_text_gives_each_cure_and_a_hostile_title_stays_text
    workload = start(SYSTEM_RUBY.path, "-e", '$0 = "web\e[2J\xff"; puts "ready"; $stdout.flush; sleep')
    workload.wait_for(/ready/)
    text = pf2!("doctor", "-p", workload.pid).stdout

    assert_match(/^Process #{workload.pid}: web\\x1b\[2J\\xff\n  Ruby 3\.1\.2, from /i, text)
    assert_match(/^  no +GVL probes +they need Ruby 3\.3 or later\n +Sampling gives/, text)
    assert_match(/Recording can work\.\n\z/, text)
    assert_predicate doctor("-p", workload.pid).dig(:processes, 0, :command), :valid_encoding?
  end
end
