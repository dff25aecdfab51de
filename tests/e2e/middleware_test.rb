# frozen_string_literal: true

require_relative "support/gem"
require_relative "support/showcase"

class MiddlewareTest < E2E::Test
  include E2E::Showcase
  include E2E::WithGem

  parallelize_me!

  def test_requests_are_labelled_with_a_bounded_number_of_endpoints
    seen = ask("labels")

    assert_equal ["GET /", "GET /issues/:id/edit", "GET /api/v2/users.json", "GET /reset/:id"],
                 seen[:paths].map { JSON.parse(_1).fetch("endpoint") }
    assert_equal [256 - 4 + 1, '{"endpoint":"(other)"}'], seen.values_at(:probed, :last)
    assert_equal({ "endpoint" => "mine", "tenant" => "acme" }, JSON.parse(seen[:own]))
  end

  def test_only_an_authorised_caller_who_asks_gets_anything_but_the_apps_answer
    *others, authorised = ask("refusals", env: { "PF2_BPF_PROGRAM" => "absent" })

    assert_equal [[201, '{"endpoint":"GET /"}']] * 3, others
    assert_equal [503, "pf2-bpf: cannot profile this process: no"], authorised
  end

  def test_a_requests_profile_holds_its_own_work_and_no_other_requests
    path = File.join(unprivileged_directory, "profile.html")
    seen = ask("profile", path, socket: start_socket_agent, unprivileged: true)
    page = E2E::WithGem.page_data(File.read(path))

    assert_equal [200, "text/html; charset=utf-8", "201", "no-store"],
                 [seen[:status], *seen[:headers].values_at(:"content-type", :"pf2-status", :"cache-control")]
    %w[asked_work body_work].each { assert page.include?("Object##{_1}"), _1 }
    assert_includes page, "GET /work"
    refute_match(%r{GET /other|other_work|other browser}, page)
    cpu, waiting = page_models(path, [{ metric: "cpu" }, { metric: "gvl-wait" }]).map { _1[:nodes].sum(&:last) / 1e9 }

    # Its own two methods take 150 ms each, and the other requests 300 ms. Those take the GVL from it after 100 ms.
    assert_within 0.3, 0.3, cpu
    assert_operator waiting, :>, 0
  end

  def test_under_a_scheduler_it_holds_the_time_that_its_own_fiber_was_suspended
    path = tmp("profile.html")
    ask("scheduled", path, File.join(E2E::WORKLOADS, "gems/tiny-1.0/lib/tiny_scheduler.rb"), socket: start_socket_agent)
    page = E2E::WithGem.page_data(File.read(path))

    assert_includes page, "Object#asked_nap"
    refute_includes page, "other_nap"
    assert_within 0.15, 2, page_models(path, [{ metric: "fiber-wait" }]).first[:nodes].sum(&:last) / 1e9
  end

  def test_the_apps_exception_passes_through_a_profiled_request
    require_root

    assert_equal({ error: "from the app", running: false }, ask("failure"))
  end

  private

  # Debian's ruby-rack is for Debian's Ruby.
  def ask(*arguments, **how) = scenario("rack_app", *arguments, ruby: Rubies.own, **how)
end
