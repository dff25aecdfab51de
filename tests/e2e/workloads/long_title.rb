# frozen_string_literal: true

# Sets a title that is longer than its command line, as Puma does under `rails server`.

Process.setproctitle("puma #{'.' * 1000}")
Workload.ready
Workload.report(cpu_s: Workload.cpu_time_of { Workload.spin(0.05) }) while Workload.wait
