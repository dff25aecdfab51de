# frozen_string_literal: true

require "open3"
require_relative "environment"

module E2E
  # One build of Ruby. Its features are known without running it, so that tests can be defined from them.
  class Ruby
    attr_reader :name, :version

    def initialize(name, *features)
      @name = name
      @version = name[/[\d.]+\z/]
      @features = features
    end

    alias to_s name

    %i[stripped usdt yjit zjit musl static].each do |feature|
      define_method("#{feature}?") { @features.include?(feature) }
    end

    def at_least?(other) = Gem::Version.new(version) >= Gem::Version.new(other)

    # The flags that turn on each JIT that it has.
    def jits = [("--yjit" if yjit?), ("--zjit" if zjit?)].compact

    def installed? = File.executable?(location)

    def path
      return location if installed?
      raise Unavailable, "Ruby #{name} is the machine's own, and only on Debian 12" if name == "debian-3.1"

      raise Unavailable, "Ruby #{name} is not installed: run scripts/rubies #{name}"
    end

    # The whole tree that Debian 13's comes in.
    def root = path && File.join(CACHE, "rubies", name, "root")

    # A value of its RbConfig::CONFIG.
    def config(key)
      E2E.once(:config, name, key) do
        value, status = Open3.capture2(path, "--disable-gems", "-rrbconfig", "-e", "print RbConfig::CONFIG[*ARGV]", key)
        status.success? ? value : raise("#{path} does not run")
      end
    end

    # Compiles a C file into an extension for this Ruby, once a run, and returns the path to `require`.
    def extension(source, flags: %w[-O2 -g], compiler: musl? ? "musl-gcc" : "gcc")
      source = File.expand_path(source, WORKLOADS)
      E2E.once(:extension, name, source, flags, compiler) do
        library = File.join(E2E.directory("extension"), "#{File.basename(source, '.*')}.so")
        includes = %w[rubyhdrdir rubyarchhdrdir].flat_map { ["-isystem", config(_1)] }
        output, status = Open3.capture2e(compiler, "-shared", "-fPIC", *includes, source, *flags, "-o", library)
        status.success? ? library : raise("cannot compile #{source} for #{name}:\n#{output}")
      end
    end

    private

    def location = self == Rubies.own ? "/usr/bin/ruby" : File.join(CACHE, "rubies", name, "bin/ruby")
  end

  # The builds that scripts/rubies installs. RUBIES=name,name narrows a run to those.
  module Rubies
    MATRIX = [
      Ruby.new("debian-3.1", :stripped, :usdt, :yjit),
      Ruby.new("debian-3.3", :stripped),
      Ruby.new("conda-2.7"),
      Ruby.new("conda-3.2"),
      Ruby.new("conda-3.3", :yjit),
      Ruby.new("conda-3.4", :yjit),
      Ruby.new("conda-4.0", :yjit, :zjit),
      Ruby.new("stripped-3.4", :stripped, :yjit),
      Ruby.new("stripped-4.0", :stripped, :yjit, :zjit)
    ].freeze
    FROM_SOURCE = [Ruby.new("musl-3.3", :musl), Ruby.new("static-3.3", :static, :usdt)].freeze

    class << self
      def [](name)
        known = MATRIX + FROM_SOURCE
        known.find { _1.name == name } or abort "no Ruby is called #{name}; there are #{known.join(', ')}"
      end

      # The machine's: Debian 12's or 13's.
      def own = self[File.exist?("/usr/bin/ruby3.1") ? "debian-3.1" : "debian-3.3"]

      def all
        chosen = ENV.fetch("RUBIES", "").split(/[ ,]+/)
        chosen.empty? ? MATRIX.drop_while { _1 != own } : chosen.map { self[_1] }
      end

      # For a test to which the build makes no difference.
      def default = all.first

      def since(version) = all.select { _1.at_least?(version) }

      def named(*names) = all & names.map { self[_1] }
    end
  end
end
