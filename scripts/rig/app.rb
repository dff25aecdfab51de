# frozen_string_literal: true

# A shop with five planted troubles, each on a line that ends in its name. RIG_POOL is the size of the database's pool.
#
#   /orders        an N+1                            /stock    holds a connection for long, so the pool runs out
#   /orders/ID     one slow query in fifty           /rates    a Mutex around an HTTP call
#   /quote         a slow call, for Falcon           /ping     nothing
#   /enqueue       a job of each kind                /api/users/ID   Sinatra; /plain is bare Rack
#
# RIG_UPSTREAM is the port of upstream.rb.

require "rails"
require "action_controller/railtie"
require "active_job/railtie"
require "active_record"
require "net/http"
require "resque"
require "sidekiq"
require "sinatra/base"

ENV["REDIS_URL"] = "redis://127.0.0.1:#{ENV.fetch('RIG_REDIS')}"
Resque.redis = ENV.fetch("REDIS_URL")

# The application.
class Shop < Rails::Application
  config.load_defaults 8.0
  config.root = __dir__
  config.eager_load = true
  config.api_only = true
  config.secret_key_base = "only for the rig"
  config.logger = Logger.new($stderr, level: :warn)
  config.log_level = :warn
  config.hosts.clear
  config.active_job.queue_adapter = :sidekiq
  config.active_support.isolation_level = defined?(Falcon) ? :fiber : :thread
  config.middleware.delete Rack::Sendfile
end
Shop.initialize!
ActiveRecord::Base.establish_connection(adapter: "postgresql", host: "127.0.0.1", port: ENV.fetch("RIG_POSTGRES"),
                                        username: "rig", database: "postgres", pool: Integer(ENV.fetch("RIG_POOL", 8)),
                                        reaping_frequency: 0, checkout_timeout: 60)
ActiveRecord::QueryCache.install_executor_hooks

# Who orders.
class Customer < ActiveRecord::Base; end

# What is ordered.
class Order < ActiveRecord::Base
  belongs_to :customer
end

# Where rates and quotes come from.
module Upstream
  def self.get(milliseconds)
    Net::HTTP.start("127.0.0.1", ENV.fetch("RIG_UPSTREAM"), nil) { _1.get("/#{milliseconds}").body }
  end
end

# A Sidekiq job that waits for the database.
class ReportJob
  include Sidekiq::Job

  def perform = Order.with_connection { _1.execute("SELECT pg_sleep(0.03)") }
end

# An ActiveJob that computes.
class DigestJob < ActiveJob::Base
  def perform = 300_000.times.sum { _1.to_s.size }
end

# Two that are too short for a sample, and use no socket.
class QuickJob
  include Sidekiq::Job

  def perform = nil
end

# The second.
class BriefJob < ActiveJob::Base
  def perform = nil
end

# One that Sidekiq must put aside for a retry, which ends its thread.
class FailingJob
  include Sidekiq::Job

  sidekiq_retry_in { 3600 }

  def perform = raise("planted")
end

# A Resque job.
class CleanupJob
  @queue = :cleanup

  def self.perform = sleep(0.2)
end

# The pages of the database.
class OrdersController < ActionController::API
  def index
    names = Order.limit(40).map do |order|
      order.customer.name # N+1
    end
    render json: names
  end

  def show
    if (Integer(params[:id]) % 50).zero?
      Order.with_connection { _1.execute("SELECT pg_sleep(0.25)") } # slow query
    end
    render json: { id: Order.find(1).id }
  end

  def stock
    Order.with_connection { sleep 0.03 } # pool
    head :ok
  end
end

# The other pages.
class PagesController < ActionController::API
  RATES = Mutex.new

  def ping = head(:ok)

  def rates
    RATES.synchronize do
      render plain: Upstream.get(30) # Mutex
    end
  end

  def quote
    render plain: Upstream.get(200) # slow call
  end

  def enqueue
    [ReportJob, QuickJob, FailingJob].each(&:perform_async)
    [DigestJob, BriefJob].each(&:perform_later)
    Resque.enqueue(CleanupJob)
    head :ok
  end
end

# A part that is not Rails.
class Api < Sinatra::Base
  set :host_authorization, permitted_hosts: []
  get("/users/:id") { "someone" }
end

Shop.routes.draw do
  resources :orders, only: %i[index show]
  get "stock", to: "orders#stock"
  %w[ping rates quote enqueue].each { get _1, controller: "pages", action: _1 }
end
