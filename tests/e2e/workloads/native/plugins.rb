# frozen_string_literal: true

# plugins.rb SECONDS TURNS LIBRARY...: loads, runs and unloads each library in turn, for about SECONDS in all each.
# For NAME.so that happens in the method Plugins.NAME.
module Plugins; end

seconds, turns, *libraries = ARGV
TRIAL = 5_000_000
rounds = (TRIAL * Float(seconds) / Integer(turns) / Workload.cpu_time_of { Terrain.plugin(libraries[0], TRIAL) }).ceil
names = libraries.map { |path| File.basename(path, ".so") }
names.each do |name|
  Plugins.module_eval <<~RUBY, __FILE__, __LINE__ + 1
    def self.#{name}(path, rounds) # def self.left(path, rounds)
      Terrain.plugin(path, rounds) #   Terrain.plugin(path, rounds)
    end                            # end
  RUBY
end

Workload.ready
Workload.wait
addresses = Array.new(Integer(turns)) { names.zip(libraries).map { |name, path| Plugins.send(name, path, rounds) } }
Workload.report(addresses: addresses.flatten.uniq)
Workload.wait
