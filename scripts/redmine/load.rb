# frozen_string_literal: true

# load.rb PORT SECONDS COUNT CONNECTIONS: asks for pages in turn, COUNT times, or for SECONDS if COUNT is 0.

require "net/http"

PAGES = ENV.fetch("REDMINE_PAGES", <<~MIX).split.freeze
  / /projects/demo /projects/demo/issues /issues/7 /issues/120 /projects/demo/issues/gantt
  /projects/demo/activity /projects/demo/wiki /issues.json?limit=50 /search?q=cache
MIX
BOOT_SECONDS = 120

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def connect(port, deadline = now + BOOT_SECONDS)
  Net::HTTP.start("127.0.0.1", port, nil, read_timeout: 300)
rescue Errno::ECONNREFUSED
  abort "nothing listens on 127.0.0.1:#{port}" if now > deadline
  sleep 0.2
  retry
end

port, seconds, count, connections = ARGV.map { Integer(_1) }
clients = Array.new(connections) { connect(port) }
lock = Mutex.new
issued = -1
start = now

threads = clients.map do |http|
  Thread.new do
    times = []
    loop do
      index = lock.synchronize { issued += 1 }
      break times if count.positive? ? index >= count : now - start >= seconds

      page = PAGES[index % PAGES.size]
      sent = now
      code = http.get(page).code
      abort "#{page} answered #{code}" unless code == "200"
      times << (now - sent)
    end
  end
end

times = threads.flat_map(&:value).sort
abort "no request finished" if times.empty?
took = now - start
median, slowest = [0.5, 0.99].map { times[(_1 * (times.size - 1)).round] * 1000 }
printf "%d requests in %.1f s: %.1f requests/s, p50 %.0f ms, p99 %.0f ms\n",
       times.size, took, times.size / took, median, slowest
