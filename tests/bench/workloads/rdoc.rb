# frozen_string_literal: true

# Documents a part of the standard library, over and over.

require "rdoc/rdoc"

sources = %w[optparse.rb fileutils.rb].map { File.join(RbConfig::CONFIG["rubylibdir"], _1) }
document = -> { RDoc::RDoc.new.document(["--quiet", "--force-update", "--force-output", "--op", "doc", *sources]) }
document.call
Workload.ready
loop(&document)
