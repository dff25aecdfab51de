# frozen_string_literal: true

require "socket"
require_relative "../support/helper"

# Debian's ruby-mysql2 against a MariaDB on loopback over TLS: one stack from Ruby through three libraries to TCP.
class MysqlTest < E2E::Test
  # Debian strips both libraries, and mysql_send_query ends in a jump.
  SEND = /Mysql2::Client#query;.*Mysql2::Client#_query;mysql2\.so.*;libmariadb.*;SSL_write;.*;write;.*;tcp_sendmsg_/

  def test_a_query_is_followed_down_to_tcp
    workload = start_workload("native/mysql", start_server, tmp("cert.pem"), 3, ruby: Rubies["debian-3.1"],
                                                                                flags: %w[--enable-gems])
    recording = record_attached(workload, "-F", 997)
    sends = recording.folded.with("tcp_sendmsg_[k]")
    note_figure "samples", recording.samples
    note_figure "stack", sends.max_by(&:last).first.take_while { _1 != "tcp_sendmsg_locked_[k]" }.join("\n")

    assert_match(/TLS|AES/, recording.truth[:cipher])
    assert_operator sends.share { _1.join(";").match?(SEND) }, :>=, 0.99, sends.to_s
    assert_operator recording.samples[:native_incomplete], :<=, 0.01 * recording.samples[:taken]
  end

  private

  # Returns its port.
  def start_server
    port = TCPServer.open("127.0.0.1", 0) { _1.addr[1] }
    execute!("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1", "-addext",
             "subjectAltName=IP:127.0.0.1", "-keyout", tmp("key.pem"), "-out", tmp("cert.pem"))
    Dir.mkdir(tmp("data"))
    start(require_command("mariadbd", package: "mariadb-server-core"), "--no-defaults", "--user=root",
          "--skip-grant-tables", "--datadir=#{tmp('data')}", "--socket=#{tmp('socket')}", "--bind-address=127.0.0.1",
          "--port=#{port}", "--ssl-cert=#{tmp('cert.pem')}", "--ssl-key=#{tmp('key.pem')}")
      .wait_for(/ready for connections/, :stderr)
    port
  end
end
