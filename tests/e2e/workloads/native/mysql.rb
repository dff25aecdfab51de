# frozen_string_literal: true

# mysql.rb PORT CERTIFICATE SECONDS: queries a MariaDB on loopback, over TLS.
require "mysql2"

client = Mysql2::Client.new(host: "127.0.0.1", port: Integer(ARGV[0]), sslca: ARGV[1], sslverify: true)
Workload.ready
Workload.wait
stop = Workload.cpu_time + Float(ARGV[2])
client.query("SELECT 1").to_a while Workload.cpu_time < stop
Workload.report(cipher: client.query("SHOW STATUS LIKE 'Ssl_cipher'").first["Value"])
Workload.wait
