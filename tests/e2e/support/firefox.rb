# frozen_string_literal: true

require "json"
require "socket"

module E2E
  # Headless Firefox, driven by its own protocol, Marionette. Playwright can drive only a Firefox of its own.
  class Firefox
    DOWN = "\uE015"
    ENTER = "\uE007"
    # Its own requests to the network go to a port at which nobody listens.
    PREFERENCES = { "marionette.port" => 0, "network.proxy.type" => 1, "network.proxy.socks" => "127.0.0.1",
                    "network.proxy.socks_port" => 1, "network.proxy.socks_remote_dns" => true,
                    "network.dns.disabled" => true }.freeze

    def self.open(test)
      profile = E2E.directory("firefox")
      File.write("#{profile}/user.js", PREFERENCES.map { |pair| "user_pref(#{pair.to_json[1..-2]});\n" }.join)
      child = test.start(test.require_command("firefox-esr"), "--headless", "--marionette", "--profile", profile,
                         env: { "HOME" => profile })
      test.wait_until("Firefox to listen") { File.size?("#{profile}/MarionetteActivePort") }
      TCPSocket.open("127.0.0.1", Integer(File.read("#{profile}/MarionetteActivePort"))) { yield new(_1, test) }
    ensure
      child&.kill
    end

    def initialize(socket, test)
      @socket = socket
      @test = test
      receive
      call("NewSession")
    end

    def view(url)
      call("Navigate", url:)
      @test.wait_until("the page") { evaluate("'ready' in document.body.dataset") }
    end

    def evaluate(expression) = call("ExecuteScript", script: "return #{expression.strip}", args: [])["value"]

    def text(selector) = evaluate("document.querySelector(#{selector.to_json}).textContent")

    def press(*keys)
      actions = keys.join.chars.product(%w[keyDown keyUp]).map { |value, type| { type:, value: } }
      call("PerformActions", actions: [{ type: "key", id: "keyboard", actions: }])
    end

    private

    def call(command, **parameters)
      message = JSON.generate([0, 1, "WebDriver:#{command}", parameters])
      @socket.write("#{message.bytesize}:#{message}")
      *, error, result = receive
      error ? raise("#{command}: #{error['message']}") : result
    end

    def receive = JSON.parse(@socket.read(Integer(@socket.gets(":", chomp: true))))
  end
end
