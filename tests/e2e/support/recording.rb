# frozen_string_literal: true

require "json"
require "open3"
require_relative "environment"
require_relative "folded"

module E2E
  # A .pf2 file, or several, read through `pf2-bpf report`.
  class Recording
    # `profiler` is the Child that made it. `truth` is the last thing that its workload reported.
    attr_reader :path, :profiler, :truth

    def initialize(path, profiler: nil, truth: nil)
      @path = path
      @profiler = profiler
      @truth = truth
    end

    alias to_s path

    # Keywords are options: report(format: "folded", lines: true) gives `--format folded --lines`.
    def report(*arguments, **options)
      arguments += options.flat_map do |key, value|
        flag = "--#{key.to_s.tr('_', '-')}"
        { true => [flag], false => [], nil => [] }.fetch(value) { [flag, value.to_s] }
      end
      E2E.once(:report, object_id, arguments) { output_of(PROGRAM, "report", *path, *arguments) }
    end

    def folded(*arguments, **options) = Folded.parse(report(*arguments, format: "folded", **options))

    # Ruby frames alone, without JIT marks: what Ruby's own backtrace would show.
    def ruby_stacks(*arguments, **options) = folded(*arguments, frames: "ruby", **options).without_jit_marks

    # The JSON summary. Keys are symbols.
    def summary(*arguments, **options)
      JSON.parse(report(*arguments, format: "json", **options), symbolize_names: true)
    end

    def samples = summary.fetch(:samples)

    def processes = summary.fetch(:processes)

    # The last process with that pid, or else the only process.
    def process(pid = nil)
      found = pid ? processes.select { _1[:pid] == pid }.last(1) : processes
      found.one? ? found.first : raise("expected one process #{pid} in #{processes.map { _1.slice(:pid, :command) }}")
    end

    # The native thread under a Ruby thread can have its name too, and a row of its own.
    def thread(name, pid = nil)
      threads = process(pid).fetch(:threads).partition { _1[:ruby] }.flatten
      threads.find { _1[:name] == name } or raise "no thread #{name} among #{threads.map { _1[:name] }.first(20)}"
    end

    # The kernel's count, for all processes.
    def cpu_s = sql("SELECT total(cpu) / 1e9 AS s FROM process").sum { _1[:s] }

    # The seconds of a metric in the threads of that name, also of those that are estimated.
    def thread_s(metric, name)
      sql("SELECT total(weight) / 1e9 AS s FROM weights WHERE metric = '#{metric}' AND thread_name = '#{name}'")
        .sum { _1[:s] }
    end

    # See Chance. It is in seconds or objects, by the samples and ticks that a figure rests on: those with `frame`, or
    # of the threads called `thread`. If the figure has none, it is that of all.
    def grain(metric, frame: nil, thread: nil)
      conditions = [("stack IN (SELECT stack FROM stack_frames WHERE name = '#{frame}')" if frame),
                    ("thread IN (SELECT id FROM thread WHERE name = '#{thread}')" if thread)].compact
      grain_where(metric, *conditions) || grain_where(metric) || 0
    end

    # The seconds that a tick or a sample stands for in a span, with the heavier ones counting for more.
    def tick_weight = grain_where("wall", "ticks > 0") || 0

    # Rows, as hashes with symbols for keys. Of several files, those of each in turn.
    def sql(query)
      Array(path).flat_map do |file|
        json = output_of("sqlite3", "-readonly", "-json", file, query)
        json.empty? ? [] : JSON.parse(json, symbolize_names: true)
      end
    end

    private

    OF_SAMPLES = "SELECT total(1.0 * weight * weight) AS variance, total(weight) AS sum FROM sample " \
                 "WHERE NOT flags & 16"

    # A span without ticks is known time, but on the run queue, which is handed out in lumps by chance. A tick that
    # known time follows has met a stretch, of which only the ends are in doubt. The other ticks count as independent.
    OF_SPANS = <<~SQL
      SELECT total(1.0 * %<time>s * %<time>s / iif(ticks, ticks, nullif(state = 5, 0)) * iif(is_stretch, 0.5, 1))
        AS variance, total(%<time>s) AS sum
      FROM (
        SELECT *, ticks AND NOT lead(ticks) OVER life AND lead(stack) OVER life = stack
          AND lead(state) OVER life = state AS is_stretch
        FROM span WINDOW life AS (PARTITION BY thread ORDER BY start)
      ) WHERE true
    SQL
    VARIANCES = { "cpu" => "#{OF_SAMPLES} AND kind = 0", "alloc" => "#{OF_SAMPLES} AND kind = 2",
                  "retained" => "#{OF_SAMPLES} AND kind = 4", "wall" => format(OF_SPANS, time: "duration"),
                  "gvl-wait" => format(OF_SPANS, time: "gvl_wait") }.freeze
    private_constant :OF_SAMPLES, :OF_SPANS, :VARIANCES

    def grain_where(metric, *conditions)
      rows = sql([VARIANCES.fetch(metric), *conditions].join(" AND "))
      variance, sum = %i[variance sum].map { |column| rows.sum { _1[column] } }
      variance / sum / (%w[alloc retained].include?(metric) ? 1 : 1e9) if variance.positive?
    end

    def output_of(*argv)
      output, errors, status = Open3.capture3(*argv)
      status.success? ? output.force_encoding(Encoding::UTF_8) : raise("`#{argv.join(' ')}`: #{status}\n#{errors}")
    end
  end
end
