# frozen_string_literal: true

require_relative "helper"

module E2E
  # Building what the project ships.
  module Packages
    BUILD = File.dirname(PROGRAM)
    VERSION = File.read(File.join(ROOT, "Makefile"))[/^VERSION := (.*)/, 1]
    LOCK = Mutex.new

    # The program is the one under test, so it is not built again.
    def make(*arguments)
      build = BUILD.delete_prefix("#{ROOT}/")
      LOCK.synchronize do
        execute!("make", "--old-file=#{build}/pf2-bpf", "BUILD=#{build}", *arguments,
                 chdir: ROOT, env: { "MAKEFLAGS" => nil })
      end
    end

    def built_deb = E2E.once(:deb) { make("deb") && Dir["#{BUILD}/pf2-bpf_#{VERSION}_*.deb"].first }

    # All that the image holds.
    def image_root = E2E.once(:image_root) { make("image-root") && "#{BUILD}/image" }

    def debian_13_root = Rubies["debian-3.3"].root
  end
end
