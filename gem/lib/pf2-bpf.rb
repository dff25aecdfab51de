# frozen_string_literal: true

# The name that Bundler requires.
require_relative "pf2/bpf"
