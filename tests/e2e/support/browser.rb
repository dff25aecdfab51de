# frozen_string_literal: true

require "json"
require "uri"
require_relative "environment"

module E2E
  # One page of headless Chromium. `call` takes the name of any method of Playwright's Page.
  class Browser
    DRIVER = File.join(__dir__, "browser.js")
    UNITS = { "s" => 1e6, "ms" => 1e3, "µs" => 1, "us" => 1 }.freeze
    TIME = /([\d,.]+) (s|ms|µs|us)\b/

    # A file of an npm package that the tests use.
    def self.node_module(path)
      File.join(ROOT, "node_modules", path).tap do |file|
        raise Unavailable, "#{file} is missing: run `make viewer-deps`" unless File.exist?(file) && E2E.which("node")
      end
    end

    # Starting one takes seconds, so the tests that run one at a time share it.
    def self.shared = E2E.once(:browser) { new.tap { |browser| Minitest.after_run { browser.close } } }

    # The times in a text, in microseconds as in folded output.
    def self.times(text) = text.scan(TIME).map { |number, unit| Float(number.delete(",")) * UNITS.fetch(unit) }

    def initialize
      Browser.node_module("playwright-core")
      chromium = ENV.fetch("CHROMIUM") { E2E.which("chromium") } or raise Unavailable, "chromium is not installed"
      @driver = IO.popen(["node", DRIVER, chromium, PATIENCE.to_s], "r+", encoding: Encoding::UTF_8)
    end

    def call(method, *arguments)
      @driver.puts(JSON.generate([method, *arguments]))
      reply = JSON.parse(@driver.gets || raise("the browser has ended"))
      reply.key?("error") ? raise("#{method} #{arguments}: #{reply['error']}") : reply["value"]
    end

    def visit(place) = call("visit", place.start_with?("/") ? "file://#{place}" : place)

    # Opens a page of the viewer. Returns the seconds from the start of loading until it had been painted.
    def view(place, **state)
      visit("#{place}##{URI.encode_www_form(state)}")
      await("'ready' in document.body.dataset")
      evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))") / 1e3
    end

    def evaluate(expression) = call("evaluate", expression)

    # The page's policy lets a text be evaluated only at the first try, so that makes a function for the others.
    def await(condition) = call("waitUntil", condition)

    def text(selector) = call("textContent", selector)

    def texts(selector) = evaluate("[...document.querySelectorAll(#{selector.to_json})].map((e) => e.textContent)")

    def click(selector) = call("click", selector)

    def press(*keys) = keys.each { call("keyboard.press", _1) }

    # A point of an element: `across` is a share of its width, and `down` is in pixels.
    def point(selector, across, down)
      box = evaluate("document.querySelector(#{selector.to_json}).getBoundingClientRect().toJSON()")
      [box["x"] + (across * box["width"]), box["y"] + down]
    end

    def drag(from, to)
      call("mouse.move", *from)
      call("mouse.down")
      call("mouse.move", *to, { steps: 3 })
      call("mouse.up")
    end

    def close = @driver.close
  end
end
