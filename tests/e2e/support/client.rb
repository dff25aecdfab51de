# frozen_string_literal: true

require "socket"

module E2E
  def self.median(values) = values.sort[(values.size - 1) / 2]

  # An HTTP client that times its requests. `address` is a port on loopback, or the path of a unix socket.
  class Client
    # The seconds that each request took, by the name that it was given.
    attr_reader :times

    # `style` is :keep for one connection, :close for one a request, or :pause to send each request in two parts.
    def initialize(address, style: :keep)
      @address = address
      @style = style
      @times = Hash.new { |all, name| all[name] = [] }
    end

    # `requests` are pairs of a name and a path. Returns itself once all are answered.
    def run(requests, connections: 1)
      queue = Queue.new(requests).close
      Array.new(connections) { Thread.new { drain(queue) } }.each(&:join)
      self
    end

    def counts = times.transform_values(&:size)

    def median(name) = E2E.median(times[name])

    def connect
      return UNIXSocket.new(@address) if @address.is_a?(String)

      TCPSocket.new("127.0.0.1", @address).tap { _1.setsockopt(:TCP, :NODELAY, true) }
    end

    private

    def drain(queue)
      socket = nil
      while (name, path = queue.pop)
        began = E2E.now
        stays_open = ask(socket ||= connect, path)
        @times[name] << (E2E.now - began)
        socket = socket.close unless stays_open
      end
    ensure
      socket&.close
    end

    def ask(socket, path)
      first = "GET #{path} HTTP/1.1\r\n"
      rest = "Host: localhost\r\nCookie: id=hushhush\r\n#{"Connection: close\r\n" if @style == :close}\r\n"
      @style == :pause ? socket.write(first) && sleep(0.003) && socket.write(rest) : socket.write(first + rest)
      head = socket.gets("\r\n\r\n") or raise "no answer to #{path}"
      raise "#{path} gave #{head}" if head.match?(%r{\AHTTP/1.. 5})

      read_body(socket, head)
      @style != :close && !head.match?(/^connection: close/i)
    end

    def read_body(socket, head)
      return socket.gets("0\r\n\r\n") if head.match?(/^transfer-encoding: chunked/i)

      socket.read(head[/^content-length: (\d+)/i, 1]&.to_i)
    end
  end
end
