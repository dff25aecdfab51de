# frozen_string_literal: true

module Pf2
  module BPF
    VERSION = "0.1.0"
  end
end
