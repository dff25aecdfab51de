# frozen_string_literal: true

# ruby run.rb [TOPIC...] [MINITEST OPTIONS]: runs tests/e2e/TOPIC_test.rb, or all of them.

require_relative "helper"

# Under nohup, every program that a test starts would ignore it too.
trap("HUP", "SYSTEM_DEFAULT")

topics = ARGV.shift(ARGV.index { _1.start_with?("-") } || ARGV.size).flat_map { _1.split(",") }
(topics.empty? ? ["*"] : topics).each do |topic|
  files = Dir[File.join(E2E::ROOT, "tests/e2e", "#{File.basename(topic, '.rb').delete_suffix('_test')}_test.rb")]
  abort "there is no tests/e2e/#{topic}_test.rb" if files.empty?
  files.each { require _1 }
end
