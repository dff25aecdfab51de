# frozen_string_literal: true

require_relative "lib/pf2/bpf/version"

Gem::Specification.new do |spec|
  spec.name = "pf2-bpf"
  spec.version = Pf2::BPF::VERSION
  spec.authors = ["The pf2-bpf authors"]
  spec.license = "MIT"
  spec.summary = "Profile a block or a request, and label samples, with the pf2-bpf eBPF profiler"
  spec.description = "The in-process side of pf2-bpf, in pure Ruby: Pf2's profile, start and stop; " \
                     "labels that are exact per fiber; and a Rack middleware."
  spec.required_ruby_version = ">= 2.7"
  spec.requirements = ["Linux 6.1 or later, to take profiles"]
  spec.files = Dir.glob(["lib/**/*.rb", "sig/pf2/**/*.rbs", "sig/manifest.yaml", "LICENSE", "README.md"], base: __dir__)
  spec.metadata["rubygems_mfa_required"] = "true"

  # `make platform-gem` sets this, and puts the static build in libexec.
  if (platform = ENV.fetch("PF2_BPF_GEM_PLATFORM", nil))
    spec.platform = platform
    spec.files += Dir.glob(["libexec/*", "notices/*"], base: __dir__)
    spec.bindir = "exe"
    spec.executables = ["pf2-bpf"]
  else
    spec.requirements << "the pf2-bpf program"
  end
end
