# frozen_string_literal: true

# renamed.rb TITLE COMM: spin.rb under other names.
title, comm = ARGV.shift(2)
$PROGRAM_NAME = title
File.write("/proc/self/comm", comm)
require_relative "spin"
