# frozen_string_literal: true

require_relative "support/helper"
require_relative "support/heaps"

# Snapshots of heaps. The truth is ObjectSpace's, and /proc's.
class HeapTest < E2E::Test
  include E2E::Heaps

  parallelize_me!

  BUILDS = Rubies.since("3.1")
  ENDS = Rubies.named("debian-3.1", "stripped-4.0")
  JEMALLOC = Dir["/usr/lib/*/libjemalloc.so.2"].first

  test_each "classes_holders_and_parts_are_right_at_rest_and_beside_the_collector", BUILDS do |ruby|
    workload, truth = start_holding(ruby:)
    heap = heap_of(workload.pid)

    assert_kept truth, heap
    truth[:bytes].each { |name, bytes| assert_within 0.01, bytes, named(heap[:classes], name.to_s)[:bytes], name }
    assert_operator heap[:reached_objects], :>, 0.99 * heap[:objects]
    assert_equal heap[:rss_bytes], heap[:parts].values.compact.sum
    assert_within 0.02, rollup(workload.pid, "Rss"), heap[:rss_bytes], "RSS"
    ["collect", "turn over"].each do |chore|
      workload.tell(chore).next_report
      3.times { assert_kept truth, heap_of(workload.pid) }
    end
  end

  test_each "beside_compaction_it_is_right_or_refused", BUILDS do |ruby|
    workload, truth = start_holding(ruby:)
    workload.tell("compact").next_report
    2.times do
      run = pf2("heap", "-p", workload.pid, "-f", "json")

      run.success? ? assert_kept(truth, processes_in(run).first) : assert_match(/compacted its heap/, run.stderr)
    end
  end

  test_each "no_value_or_key_reaches_an_output", ENDS do |ruby|
    workload, truth = start_holding(ruby:)
    files = %w[pf2 json txt].map { tmp("heap.#{_1}") }
    text = pf2!("heap", "-p", workload.pid, *files.flat_map { ["-o", _1] }).stdout

    assert_match(/Shelf::STORE \(Hash\): 60,000 String, 30,000 Kept0, [\d.]+ MB/, text)
    files.each { refute_includes File.binread(_1), truth[:secret].split("-").first }
    assert_equal text, pf2!("report", files.first).stdout
  end

  test_each "what_grew_is_named_by_holder_and_class", ENDS do |ruby|
    workload, = start_holding(ruby:)
    run = start_pf2("heap", "-p", workload.pid, "-d", "1h", "-f", "json")
    run.wait_for(/second snapshot/, :stderr)
    count = workload.tell("leak").next_report

    assert_leak count, processes_in(run.stop).first
  end

  def test_diff_compares_two_saved_snapshots
    workload, = start_holding
    pf2!("heap", "-p", workload.pid, "-o", tmp("before.pf2"))
    count = workload.tell("leak").next_report
    pf2!("heap", "-p", workload.pid, "-o", tmp("after.pf2"))

    assert_leak count, processes_in(pf2!("diff", tmp("before.pf2"), tmp("after.pf2"), "-f", "json")).first
    assert_match(/by holder\n +Shelf::LEAK \(Array\): \+5,000 Leaked/,
                 pf2!("diff", tmp("before.pf2"), tmp("after.pf2")).stdout)
  end

  test_each "a_forks_pages_stay_shared", ENDS do |ruby|
    workload, truth = start_holding(ruby:)
    child = workload.tell("fork").next_report
    wait_until("the fork to sleep") do
      dirty = rollup(child, "Private_Dirty")
      sleep(0.2) && dirty == rollup(child, "Private_Dirty")
    end
    before = rollup(child, "Pss_Anon")
    heap = heap_of(child)

    assert_kept truth, heap
    assert_within 0.01, before, rollup(child, "Pss_Anon"), "Pss"
    assert_operator heap[:private_parts][:malloc_used], :<, 0.1 * heap[:parts][:malloc_used]
  end

  def test_free_blocks_of_malloc_are_a_part_and_a_finding
    workload = start_workload("fragmented")
    truth = workload.next_report
    heap = heap_of(workload.pid)

    assert_within 0.03, truth[:freed], heap[:parts][:malloc_free], "free"
    assert_includes truth[:kept]..(truth[:kept] + 8e6), heap[:parts][:malloc_used]
    assert_equal(["fragmentation"], heap[:advice].map { _1[:topic] })
  end

  def test_under_jemalloc_only_the_rows_of_malloc_are_null
    raise E2E::Unavailable, "libjemalloc2 is not installed" unless JEMALLOC

    workload, truth = start_holding(env: { "LD_PRELOAD" => JEMALLOC })
    heap = heap_of(workload.pid)

    assert_kept truth, heap
    assert_equal [nil, nil], heap[:parts].values_at(:malloc_used, :malloc_free)
    assert_match(/not glibc's/, heap[:unavailable][:malloc])
    assert_equal heap[:rss_bytes], heap[:parts].values.compact.sum
  end

  def test_a_heap_over_the_limit_gets_its_census_and_the_reason
    workload, truth = start_holding
    heap = heap_of(workload.pid, "--max-memory", "1M")

    assert_nil heap[:holders]
    assert_match(/raise --max-memory/, heap[:unavailable][:holders])
    assert_equal 30_000, named(heap[:classes], truth[:holders].first[:name])[:objects]
  end

  def test_it_needs_no_privilege_for_ones_own_process_and_says_so_for_anothers
    own, truth = start_holding(unprivileged: true)
    other = pf2("heap", "-p", start_holding.first.pid, unprivileged: true)

    assert_kept truth, heap_of(own.pid, unprivileged: true) unless File.exist?("/proc/sys/kernel/yama")
    assert_match(/Run with sudo/, other.stderr)
    refute_predicate other, :success?
  end

  test_each "an_older_ruby_has_its_rss_and_the_reason", Rubies.named("conda-2.7") do |ruby|
    heap = heap_of(start_workload("fragmented", ruby:).pid)

    assert_nil heap[:classes]
    assert_match(/from Ruby 3.1/, heap[:unavailable][:classes])
    assert_operator heap[:parts][:malloc_free], :>, 60_000_000
  end

  def test_bad_usage_names_the_cure
    assert_match(/not Ruby/, pf2("heap", "-p", start("sleep", 100).pid).stderr)
    assert_match(/no process with pid/, pf2("heap", "-p", 4_000_000).stderr)
    assert_match(/a snapshot has none/, pf2("heap", "-p", 1, "-o", tmp("x.svg")).stderr)
  end

  private

  def start_holding(**how) = start_workload("holding", **how).then { [_1, _1.next_report] }

  def holder_at(heap, path)
    heap[:holders].find { _1[:path] == path } or flunk "no #{path} in #{heap[:holders].first(20).map { _1[:path] }}"
  end

  def assert_kept(truth, heap)
    truth[:holders].each do |kept|
      row = named(heap[:classes], kept[:name])
      holder = holder_at(heap, kept[:path])

      assert_equal [kept[:objects]] * 3,
                   [row[:objects], row[:old_objects], named(holder[:classes], kept[:name])[:objects]], kept[:path]
      assert_within 0.01, kept[:own], row[:bytes], kept[:name]
      unless kept[:path] == "Shelf::STORE"
        assert_within 0.01, kept[:texts], named(holder[:classes], "String")[:bytes],
                      kept[:path]
      end
    end
  end

  def assert_leak(count, heap)
    holder = heap[:growth][:holders].first

    assert_equal ["Shelf::LEAK", count], [holder[:path], named(holder[:classes], "Leaked")[:objects]]
    assert_equal count, named(heap[:growth][:classes], "Leaked")[:objects]
    assert_match(/\AShelf::LEAK \(Array\) grew by/, heap[:advice].find { _1[:topic] == "leak" }[:finding])
  end
end
