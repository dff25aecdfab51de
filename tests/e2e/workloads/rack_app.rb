# frozen_string_literal: true

# A Rack app behind the middleware, with Rack::Lint on both sides of it. The first argument names what is asked of it.

require "rubygems"
require "rack"

def asked_work
  Workload.spin(0.15)
end

def body_work
  Workload.spin(0.15)
end

def other_work
  Workload.spin(0.005)
end

def asked_nap
  sleep 2
end

def other_nap
  sleep 3
end

APP = lambda do |env|
  body = [JSON.generate(Pf2::BPF.labels)]
  case env["PATH_INFO"]
  when "/work"
    others = Thread.new do
      Thread.current.name = "other browser"
      60.times { browser.get("/other") }
    end
    asked_work
    others.join
    body = Enumerator.new { |chunks| chunks << body_work.to_s }
  when "/nap" then asked_nap
  when "/other" then other_work
  when "/fail" then raise IOError, "from the app"
  end
  [201, { "content-type" => "text/plain" }, body]
end

def browser(**options)
  # The middleware is the server of a body that it profiles, so Rack 3's two Lints must not take it for one response.
  inner = ->(env) { Rack::Lint.new(APP).call(env.dup) }
  Rack::MockRequest.new(Rack::Lint.new(Pf2::BPF::Middleware.new(inner, options)))
end

def guarded
  browser(authorize: ->(env) { env["HTTP_X_KEY"] == "right" })
end

def labels
  plain = browser
  paths = %w[/ /issues/12/edit/more /api/v2/users.json /reset/Zk3x9].map { |path| plain.get(path).body }
  probed = ("aa".."zz").map { |word| plain.get("/#{word}").body }
  own = browser(labels: ->(env) { { "endpoint" => "mine", tenant: env["HTTP_X_TENANT"] } })
  { paths: paths, probed: probed.uniq.size, last: probed.last, own: own.get("/", "HTTP_X_TENANT" => "acme").body }
end

def refusals
  [browser.get("/?pf2=profile"), guarded.get("/?pf2=profile", "HTTP_X_KEY" => "wrong"),
   guarded.get("/", "HTTP_X_KEY" => "right"), guarded.get("/", "HTTP_X_KEY" => "right", "HTTP_PF2_PROFILE" => "1")]
    .map { |response| [response.status, response.body[0, 40]] }
end

def profile
  response = guarded.get("/work?a=b&pf2=profile", "HTTP_X_KEY" => "right")
  File.write(ARGV.fetch(1), response.body)
  { status: response.status, headers: response.headers.to_h.transform_keys(&:downcase) }
end

def scheduled
  require ARGV.fetch(2)
  Fiber.set_scheduler(TinyScheduler.new)
  Fiber.schedule { other_nap }
  Fiber.schedule { File.write(ARGV.fetch(1), guarded.get("/nap?pf2=profile", "HTTP_X_KEY" => "right").body) }
  Fiber.scheduler.close
end

def failure
  guarded.get("/fail?pf2=profile", "HTTP_X_KEY" => "right")
rescue IOError => e
  { error: e.message, running: Pf2::BPF.running? }
end

Workload.ready
Workload.report(send(ARGV.first))
