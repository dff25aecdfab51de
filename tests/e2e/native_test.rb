# frozen_string_literal: true

require_relative "support/helper"

# Ruby and C frames are in true call order. The truth is the text of workloads/native/chain.{rb,c}.
# They run one at a time. A JIT that starts next door fills the kernel's notices of mappings if the profiler is held up
# just then, and native frames are then rightly unknown.
class NativeTest < E2E::Test
  SECONDS = ENV["PF2_EMULATED"] ? 10 : 0.3
  RATE = ENV["PF2_EMULATED"] ? 59 : 1999

  CALL = %w[Native.call chain_call chain_walk chain_callback].freeze
  PROTECT = %w[Native.protect chain_protect rb_protect chain_yield].freeze
  LEAF = %w[Native.leaf chain_leaf chain_burn].freeze
  START = ["Chain#lap", "Chain#first", *CALL].freeze
  CHAIN = [*START, "Chain#second", *PROTECT, "block in Chain#second", "Chain#third", *CALL, "Chain#fourth",
           *LEAF].freeze
  DETOUR = [*START, "Detours#second"].freeze
  BLOCK = "block in Detours#second"
  DETOURED_CHAIN = [*DETOUR, *PROTECT, BLOCK, "Chain#third", *CALL, "Detours#fourth", *LEAF].freeze
  # Every way from Chain#lap down.
  WAYS = [CHAIN, DETOURED_CHAIN, [*DETOUR, *CALL, "Detours#fail"], [*DETOUR, *PROTECT, BLOCK, "Detours#fail"],
          [*DETOUR, "Kernel#catch", BLOCK, *CALL, "Detours#escape"], [*DETOUR, "Array#each", BLOCK]].freeze
  # Each of these has its one place. Below the last of them there may be others, of core methods or of the kernel.
  PLACED = (WAYS.flatten.uniq - %w[rb_protect] + %w[[truncated] [unknown]]).freeze
  # The bodies of Kernel#catch and Array#each differ from build to build.
  CORE = ["Kernel#catch", "Array#each"].freeze

  PLACES = { "main" => "Places.main", "thread" => "block in Places.thread", "fiber" => "block in Places.fiber",
             "detours" => "Places.detours" }.freeze
  # YJIT came to arm64 with 3.2.
  YJITS = (RUBY_PLATFORM.start_with?("aarch64") ? Rubies.since("3.2") : Rubies.all).select(&:yjit?).freeze
  JITS = { "yjit" => YJITS, "zjit" => Rubies.all.select(&:zjit?) }.freeze

  { "interpreted" => Rubies.all, **JITS }.each do |mode, rubies|
    test_each "#{mode}_order_is_exact_in_threads_and_fibers_and_after_longjmps", rubies do |ruby|
      assert_order recording(ruby, mode), ruby
    end
  end

  test_each "order_is_exact_on_the_stacks_of_mn_threads", Rubies.named("debian-3.3", "stripped-4.0") do |ruby|
    assert_order recording(ruby, "interpreted", env: { "RUBY_MN_THREADS" => "1" }), ruby
  end

  JITS.each do |mode, rubies|
    test_each "frames_that_ran_as_#{mode}_code_are_marked", rubies do |ruby|
      recording = recording(ruby, mode)
      stacks = recording.folded.with("chain_burn")

      %w[Chain#first Chain#third].each { assert_operator stacks.share("#{_1}_[j]"), :>=, 0.99, stacks.to_s }
      # It is called too seldom to be compiled.
      assert_empty recording.folded.frames.grep(/\APlaces.*_\[j\]\z/)
      assert_operator recording.folded.share("[JIT compiler]"), :<, 0.05
      assert_match(/JIT +\S+ of Ruby time/, recording.report)
    end
  end

  test_each "no_frame_is_marked_without_a_jit" do |ruby|
    assert_empty recording(ruby, "interpreted").folded(frames: "all").frames.grep(/_\[j\]\z|JIT code/)
  end

  test_each "frames_all_adds_the_interpreter_and_frames_ruby_drops_c" do |ruby|
    recording = recording(ruby, "interpreted")
    all = recording.folded(frames: "all").with("Places.main").with("chain_burn").stacks.max_by(&:size)

    assert_equal(CHAIN, all.select { CHAIN.include?(_1) })
    assert_includes all.take_while { _1 != "<main>" }, "__libc_start_main" unless ruby.musl?
    refute_empty recording.folded(frames: "all").with_run("chain_callback", /\Arb_funcall/)
    refute_empty recording.ruby_stacks.with_run(*CHAIN.grep(/\A(block|[A-Z])/))
  end

  test_each "rdoc_under_yjit_is_unwound_to_the_first_frame", Rubies.named("conda-3.4", "stripped-4.0") do |ruby|
    workload = start_workload("native/rdoc", ruby:, flags: %w[--enable-gems --yjit])
    recording = record_attached(workload, "--mode", "cpu", "-F", 499)
    samples = recording.samples
    note_figure "samples", samples

    assert_operator samples[:native_incomplete], :<=, 0.01 * samples[:taken]
    assert_operator recording.folded(frames: "all").share { _1.first == "_start" }, :>=, 0.99
    assert_operator recording.folded.share(/\ARDoc.*_\[j\]\z/), :>, 0.2
    assert_match(/JIT compiler [1-6]\d%/, recording.report)
  end

  private

  def recording(ruby, mode, env: {})
    shared(ruby, mode, env) do
      extension = ruby.extension("native/chain.c", flags: %w[-O2 -fomit-frame-pointer])
      flags = ["-r#{extension}", *("--#{mode}" unless mode == "interpreted")]
      record_attached(start_workload("native/chain", SECONDS, ruby:, flags:, env:), "--mode", "cpu", "-F", RATE)
    end
  end

  def assert_order(recording, ruby)
    stacks = recording.folded.without_jit_marks.where { _1.any?(/\Achain_|\AChain#lap\z/) }
    wrong = stacks.where { !in_order?(_1) }
    note_figure "in order", 1 - wrong.total.fdiv(stacks.total)

    assert_operator wrong.total, :<=, 0.01 * stacks.total, wrong.to_s
    PLACES.each do |place, root|
      assert_place stacks.with(root), place == "detours" ? DETOURED_CHAIN : CHAIN, place
    end
    return if ruby.musl? # it has no CFI, so a walk ends in libc, just short of the thread's first frame

    assert_operator recording.samples[:native_incomplete], :<=, 0.01 * recording.samples[:taken]
  end

  def assert_place(stacks, chain, place)
    leaves = stacks.with("chain_burn")

    assert_operator stacks.total, :>, SECONDS * 1e6 / 2, place
    assert_operator leaves.total, :>, stacks.total / 10, "#{place}:\n#{stacks}"
    assert_operator leaves.with_run(*chain).total, :>=, 0.99 * leaves.total, "#{place}:\n#{leaves}"
  end

  # Whether the stack is a beginning of one of the ways, with nothing left out and nothing between.
  def in_order?(stack)
    above, below = stack.slice_before("Chain#lap").to_a
    return false if below.nil? || above.intersect?(PLACED - CORE)

    below = without_core_bodies(below)
    placed = below.first(below.rindex { PLACED.include?(_1) } + 1)
    WAYS.any? { _1.first(placed.size) == placed }
  end

  def without_core_bodies(frames)
    frames.slice_before { PLACED.include?(_1) }.flat_map { CORE.include?(_1.first) ? _1.first(1) : _1 }
  end
end
