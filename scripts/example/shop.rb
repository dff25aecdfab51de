# frozen_string_literal: true

# A small server with three common troubles: a slow method, a thread that hogs the GVL, and needless garbage.

require "json"
require "zlib"

# What the requests read.
class Catalog
  Product = Struct.new(:name, :cents)

  def initialize
    @products = Array.new(2_000) { |index| Product.new("product #{index}", index * 7919 % 10_000) }
  end

  # Sorts everything to get a few.
  def cheapest(count)
    @products.sort_by(&:cents).first(count)
  end
end

# Waits for a database, and then has little to do. Most of its time goes in waiting to get the GVL back.
class Request
  def initialize(catalog)
    @catalog = catalog
  end

  def handle
    query_database
    Zlib.deflate(JSON.generate(@catalog.cheapest(200).map(&:to_h)))
  end

  def query_database
    sleep 0.005
  end
end

# A background job that never lets go of the GVL of its own will.
class SalesReport
  def build
    forecast
    to_csv
  end

  def forecast
    (1..400_000).sum { |day| day * day % 7 }
  end

  # Copies the whole text for each row.
  def to_csv
    (1..4_000).inject("") { |csv, day| csv + "#{day},#{day * 3},#{day * 5}\n" }
  end
end

def work_until(deadline, name)
  Thread.new do
    Thread.current.name = name
    yield while Time.now < deadline
  end
end

catalog = Catalog.new
deadline = Time.now + Float(ARGV.fetch(0, 5))
threads = Array.new(3) { |index| work_until(deadline, "web #{index + 1}") { Request.new(catalog).handle } }
threads << work_until(deadline, "reports") { SalesReport.new.build }
threads.each(&:join)
