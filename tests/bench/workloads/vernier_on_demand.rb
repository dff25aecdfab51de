# frozen_string_literal: true

# Loaded into a server with -r. A line of seconds written to the pipe $VERNIER_PIPE runs Vernier at 99 Hz for that long.

if File.basename($PROGRAM_NAME) == "bundle"
  libraries = ENV.fetch("VERNIER_LIBRARIES").split(":")
  Thread.new do
    loop do
      seconds = Float(File.read(ENV.fetch("VERNIER_PIPE")))
      $LOAD_PATH.concat(libraries - $LOAD_PATH)
      require "vernier"
      Vernier.profile(interval: 1_000_000 / 99) { sleep seconds }
    end
  end
end
