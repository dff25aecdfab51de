# frozen_string_literal: true

# Somebody else's busy process, which must never turn up in the profile at hand.

def neighbours_secret
  Workload.spin(0.002)
  sleep 0.002
end

Workload.ready
loop { neighbours_secret }
