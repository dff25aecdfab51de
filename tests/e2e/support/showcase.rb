# frozen_string_literal: true

require "time"
require_relative "browser"
require_relative "synthetic"

module E2E
  # What the tests of the viewer and the exports share.
  module Showcase
    # As workloads/showcase.rb and the synthetic recording :hostile spell them, once they are made printable.
    MARKUP = "</script><img src=x onerror=alert(1)><!--"
    HOSTILE_NAMES = [MARKUP, "quotes \" ' ` \\ &amp; ]]>", "semi;colon", 'line\x0Abreak\x0D\x09tab',
                     '\x1B[2J\x1B]0;title\x07\xC2\x9B31m', 'invalid \xFF\xFE utf-8 \xE3\x81',
                     "%s%n'); DROP TABLE frame; --", '日本語 💎 \xE2\x80\xA8'].freeze

    # Probes that load on demand may come after its collections.
    def showcase
      ruby = Rubies.all.find { _1.usdt? || !_1.stripped? } or raise Unavailable, "no Ruby here has probes for its GC"
      E2E.once(:showcase) { record_workload("showcase", ruby:, options: %w[--probes always]) }
    end

    def browser = Browser.shared

    # The path of a recording's export.
    def export(recording, ending, *options)
      E2E.once(:export, recording.path, ending, options) do
        File.join(E2E.directory("export"), "profile.#{ending}").tap { pf2!("report", recording, "-o", _1, *options) }
      end
    end

    def view(recording, **state) = browser.view(export(recording, "html"), **state)

    def tile(metric) = browser.text("#metrics [value=#{metric}] b")

    def unix_start_of(recording)
      Time.at(0, recording.sql("SELECT unix_start FROM recording").first[:unix_start],
              :nsec).utc
    end

    # A time as a link has it.
    def clock_of(recording, seconds) = (unix_start_of(recording) + seconds.to_r).iso8601(9)

    def fragment = URI.decode_www_form(browser.evaluate("location.hash.slice(1)")).to_h.transform_keys(&:to_sym)

    # What the page's own code makes of each state, with no browser: see page_model.js.
    def page_models(page, states)
      script = File.join(__dir__, "page_model.js")
      states = JSON.generate(states.map { _1.transform_values(&:to_s) })
      JSON.parse(execute!(require_command("node", package: "nodejs"), script, page, states).stdout,
                 symbolize_names: true)
    end

    # The first time in `text` is `microseconds`, to the digits that are shown.
    def assert_time(microseconds, text)
      number, unit = text.match(Browser::TIME).captures
      place = number.include?(".") ? 10.0**-number[/\.(.*)/, 1].size : 10**number[/0*\z/].size

      assert_operator microseconds, :>, 0, "the test compares nothing"
      assert_in_delta microseconds, Browser.times(text).first, 0.51 * place * Browser::UNITS.fetch(unit), text
    end

    def assert_share(share, text)
      number = text[/([\d.]+)%/, 1]

      assert_in_delta 100 * share, Float(number), number.include?(".") ? 0.06 : 0.51, text
    end
  end
end
