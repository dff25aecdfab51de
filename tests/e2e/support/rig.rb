# frozen_string_literal: true

require_relative "client"

module E2E
  # Starts the parts of scripts/rig-app, each on a free port of loopback.
  module Rig
    SCRIPT = File.join(ROOT, "scripts/rig-app")

    # Returns the server and its address, once it has answered each kind of page.
    def start_server(server, unix: false, env: {})
      address = unix ? tmp("#{server}.sock") : free_port
      child = start_rig("serve", server, address, env:)
      E2E.wait_until("#{server} to listen", interval: 0.2) { child.alive? ? answers?(address) : raise(child.describe) }
      Client.new(address).run(%w[/orders /orders/1 /rates /api/users/1].map { [_1, _1] } * 10, connections: 5)
      [child, address]
    end

    def start_rig(*arguments, env: {}) = start(SCRIPT, *arguments, env: services.merge(env))

    # The line of app.rb whose comment is `name`, as a report places it.
    def planted(name)
      "app.rb:#{File.readlines(File.join(ROOT, 'scripts/rig/app.rb')).index { _1.end_with?(" # #{name}\n") } + 1}"
    end

    def services
      @services ||= %w[RIG_POSTGRES RIG_REDIS RIG_UPSTREAM].to_h { [_1, free_port.to_s] }.tap do |ports|
        start(SCRIPT, "redis", ports["RIG_REDIS"])
        start(SCRIPT, "run", "upstream.rb", ports["RIG_UPSTREAM"])
        (@postgres = start(SCRIPT, "postgres", File.join(unprivileged_directory, "data"), ports["RIG_POSTGRES"]))
          .wait_for(/ready to accept connections/, :stderr)
        execute!(SCRIPT, "run", "seed.rb", env: ports)
      end
    end

    # Killed, it would leave its shared memory and its children behind.
    def after_teardown
      @postgres&.stop("QUIT")
      super
    end

    private

    # A port that the kernel chose could go to some client's socket before the server binds it. These lie below those.
    def free_port
      @last_port = (@last_port || rand(20_000..30_000)) + 1
      TCPServer.open("127.0.0.1", @last_port) { _1.addr[1] }
    rescue Errno::EADDRINUSE
      retry
    end

    def answers?(address)
      Client.new(address).connect.close || true
    rescue SystemCallError
      false
    end
  end
end
