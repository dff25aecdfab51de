# frozen_string_literal: true

# Runs the case that it is told. Each site makes one object a call, so the loops' own counts are the truth.
class Cases
  LETTER = "x"

  # From 3.2 these take slots of 40, 80, 160, 320 and 640 bytes.
  def first = @kept = Object.new
  def second = @kept = Object.new
  def size80 = @kept = LETTER * 40
  def size160 = @kept = LETTER * 100
  def size320 = @kept = LETTER * 200
  def size640 = @kept = LETTER * 400
  def other640 = @kept = LETTER * 400

  def repeat(times)
    yield while (times -= 1) >= 0
  end

  def compute = repeat(300_000) { nil }

  # The pools take turns, which on Ruby 3.2 are long. It lasts for dozens of each.
  def every_size
    repeat(4800) do
      repeat(1000) { first }
      repeat(1000) { size80 }
      repeat(1000) { size160 }
      repeat(1000) { size320 }
      repeat(6000) { size640 }
    end
    { first: 4_800_000, size80: 4_800_000, size160: 4_800_000, size320: 4_800_000, size640: 28_800_000 }
  end

  # Both pages, of 1,638 and of 102 slots, begin at the same site each time.
  def in_step
    repeat(1500) do
      repeat(1638) { first && second && second }
      repeat(510) { size640 && other640 }
      GC.start(full_mark: false)
    end
    { first: 2_457_000, second: 4_914_000, size640: 765_000, other640: 765_000 }
  end

  def forks
    repeat(20) do
      child = fork do
        repeat(60_000) { first }
        compute
        repeat(60_000) { second }
        compute
        exit!
      end
      Process.wait(child)
    end
    { first: 1_200_000, second: 1_200_000 }
  end

  # The parent and the child end, and the grandchild works.
  def daemon
    Process.daemon(true, true)
    sleep 0.1
    repeat(1_000_000) { first }
    { first: 1_000_000 }
  end

  def only_first = { first: 3_000_000.tap { |count| repeat(count) { first } } }

  def only_second = { second: 3_000_000.tap { |count| repeat(count) { second } } }

  def endless
    Workload.report({})
    loop { repeat(20_000) { first } || sleep(0.01) }
  end
end

cases = Cases.new
Workload.ready
while (name = Workload.wait)
  Workload.report(cases.public_send(name))
end
