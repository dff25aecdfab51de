# frozen_string_literal: true

# An app in a container. It calls from Ruby into C and back, so that its stacks must be woven.

class Shop
  def checkout
    Array.new(2000) { |index| (index * 7919) % 2003 }.sort { |left, right| compare(left, right) }
  end

  def compare(left, right)
    left <=> right
  end
end

puts "ready"
$stdout.flush
loop do
  Shop.new.checkout
  sleep 0.002
end
