# frozen_string_literal: true

# served.rb puma|own|relay|pool tcp|unix [hog|nibbler] [local]: a server whose pages set the env's keys as Rails and
# Sinatra do. Its database is a child that answers after a delay, over TCP unless it is local. A hog keeps the GVL for
# as long as it may, and a nibbler for 3 ms. Once told, it reports what each endpoint did, by its own clocks.

require "socket"

DELAY = ARGV.include?("nibbler") ? 0.001 : 0.005

# The pages. Every path and parameter has the word "hushhush".
class Pages
  ROUTES = { "fast" => %w[pages fast], "list" => ["admin/orders", "index"], "rare" => %w[pages rare],
             "asleep" => %w[pages asleep], "busy" => %w[pages busy] }.freeze

  attr_reader :totals

  def initialize(database)
    @database = database
    @totals = Hash.new { |all, name| all[name] = Hash.new(0) }
  end

  def call(env)
    _, page, number = env["PATH_INFO"].split("/")
    route(env, page)
    send(page, Integer(number)) if ROUTES.key?(page)
    sleep 0.1 if page == "bare"
    [200, { "content-length" => "2" }, ["ok"]]
  end

  private

  def route(env, page)
    env["sinatra.route"] = "GET /users/:id" if page == "sinatra"
    env["action_dispatch.routes"] = self if page == "missing" || ROUTES.key?(page)
    return unless ROUTES.key?(page)

    more = page == "list" ? Array.new(9) { |index| [:"key#{index}", "hushhush"] }.to_h : { id: "hushhush" }
    env["action_dispatch.request.path_parameters"] = more.merge(%i[controller action].zip(ROUTES[page]).to_h)
    env["action_controller.instance"] = self
  end

  def query(page)
    socket = Thread.current[:database] ||= @database.connect
    asked = Workload.now
    socket.write("hushhush\n")
    began, answered = socket.gets.split.map { Float(_1) } # the line of the query
    totals[page].merge!(peer_s: answered - began, trip_s: answered - asked, trips: 1) { |_, sum, more| sum + more }
  end

  def fast(_number)
    totals["fast"][:cpu_s] += Workload.cpu_time_of { Workload.spin(0.005) }
  end

  def list(_number)
    20.times { query("list") }
  end

  def asleep(_number)
    Workload.report(page: "asleep")
    sleep
  end

  def busy(_number)
    Workload.report(page: "busy")
    loop { Workload.spin(1) }
  end

  def rare(number)
    query("rare")
    sleep 0.3 if (number % 20).zero?
  end
end

def serve_own(listener, app)
  loop do
    socket = listener.accept
    while (head = socket.gets("\r\n\r\n"))
      _before = answer(socket, head, app) # as in Pitchfork, the env before is on the stack too
    end
    socket.close
  end
end

# One thread reads each request, and a new one answers it.
def relay(listener, app)
  socket = listener.accept
  while (head = socket.gets("\r\n\r\n"))
    Thread.new { answer(socket, head, app) && sleep }
  end
end

# One thread reads each request, and sixteen take turns to answer.
def pool(listener, app)
  heads = Queue.new
  socket = listener.accept
  16.times { Thread.new { loop { answer(socket, heads.pop, app) } } }
  while (head = socket.gets("\r\n\r\n"))
    heads << head
  end
end

def answer(socket, head, app)
  env = Array.new(12) { |index| ["HTTP_#{index}", "hushhush"] }.to_h
  env.update("REQUEST_METHOD" => "GET", "PATH_INFO" => head.split[1][/[^?]*/])
  socket.write("HTTP/1.1 #{app.call(env).first} OK\r\nContent-Length: 2\r\n\r\n")
  socket.write("ok")
  env
end

database = ARGV.include?("local") ? UNIXServer.new(File.expand_path("db.sock")) : TCPServer.new("127.0.0.1", 0)
reader, writer = IO.pipe
fork do
  writer.close
  Thread.new do
    loop do
      Thread.new(database.accept) do |socket|
        socket.write("#{Workload.now} #{sleep(DELAY) && Workload.now}\n") while socket.gets
      end
    end
  end
  reader.read
  exit!
end

app = Pages.new(database.local_address)
listener = ARGV[1] == "unix" ? UNIXServer.new(File.expand_path("app.sock")) : TCPServer.new("127.0.0.1", 0)
listener.setsockopt(:TCP, :NODELAY, true) if ARGV[1] == "tcp"
case ARGV[0]
when "puma"
  require "puma"
  require "puma/server"
  options = Puma.const_defined?(:LogWriter) ? { log_writer: Puma::LogWriter.null } : {}
  server = Puma::Server.new(app, (Puma::Events.null if options.empty?), min_threads: 3, max_threads: 3, **options)
  server.binder.ios << listener
  server.run
when "relay", "pool" then Thread.new { send(ARGV[0], listener, app) }
else 3.times { Thread.new { serve_own(listener, app) } }
end
Thread.new { loop { Workload.spin(1) } } if ARGV.include?("hog")
Thread.new { loop { Workload.spin(0.003).then { Thread.pass } } } if ARGV.include?("nibbler")

Workload.report(address: ARGV[1] == "unix" ? listener.path : listener.addr[1], database: database.addr[1])
Workload.ready
Workload.report(app.totals) while Workload.wait
