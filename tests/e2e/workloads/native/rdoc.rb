# frozen_string_literal: true

# Documents a part of the standard library. A JIT compiler starts cold, and is at work throughout.
require "rdoc/rdoc"

sources = %w[optparse.rb fileutils.rb].map { |name| File.join(RbConfig::CONFIG["rubylibdir"], name) }
Workload.ready
Workload.wait
RDoc::RDoc.new.document(["--quiet", "--op", "doc", *sources])
Workload.report(done: true)
Workload.wait
