# frozen_string_literal: true

require_relative "../support/containers"
require_relative "../support/terminal"

# The static build, in roots that have none of its libraries. It profiles a container of Debian 13's Ruby from each.
class StaticTest < E2E::Test
  include E2E::Containers

  DIST = File.expand_path("../dist", BUILD)
  ROOTS = { "empty" => [], "debian_11" => %w[bullseye libc6], "musl" => %w[bookworm musl],
            "debian_13_with_nss_modules" => %w[trixie libnss-systemd libnss-myhostname] }.freeze
  NSS = "passwd: systemd files\ngroup: systemd files\nhosts: myhostname files\n"
  PROFILE = 'require "pf2/bpf"; def own = 3_000_000.times { _1 }; ' \
            "Pf2::BPF.profile(out: $stdout, format: :folded) { own }"

  ROOTS.each do |name, (suite, *packages)|
    define_method(:"test_it_records_and_listens_in_a_root_of_#{name}") do
      out = E2E.directory("out")
      command = %w[/pf2-bpf agent -d 3 -F 499 --dir /tmp --listen localhost:0 --no-auth]
      settings = { beside: start_app_container, capabilities: LEAST_CAPABILITIES, binds: { out => "/tmp" } }
      agent = start_container(root_of(suite, *packages), command, **settings).child

      assert_equal 0, agent.status, agent.describe
      assert_named_and_woven Recording.new(out)
    end
  end

  def test_it_runs_a_command_as_the_user_of_sudo_beside_nss_modules
    root = root_of(*ROOTS.values.last)
    enter = 'mount --rbind /proc "$0/proc" && mount --rbind /sys "$0/sys" && exec chroot "$0" "$@"'
    run = execute("unshare", "--mount", "sh", "-c", enter, root, *%w[/pf2-bpf -q -o /tmp/out.pf2 -- /pf2-bpf --version],
                  env: { "SUDO_UID" => "1000", "SUDO_GID" => "1000" })

    assert_match(/\Apf2-bpf #{VERSION}/, run.stdout, run.describe)
  end

  def test_top_draws_with_no_locale_and_no_terminfo
    workload = start("/usr/bin/ruby", "-Ku", "-e", "def 計算 = 1000.times { _1 * _1 }; loop { 計算 }")
    terminal = E2E::Terminal.new(self)
    hide = 'for d in /usr/lib/locale /lib/terminfo /usr/share/terminfo; do mount -t tmpfs none $d; done; exec "$@"'
    terminal.run "unshare", "--mount", "sh", "-c", hide, "sh", E2E::PROGRAM, "top", "-p", workload.pid

    assert_match(/Object#計算/, terminal.wait_for(/Object#/))
  ensure
    terminal&.close
  end

  def test_the_platform_gem_is_installed_and_profiles_where_there_is_only_ruby
    run = with_only_ruby(<<~SH)
      ruby -rrubygems/gem_runner -e 'Gem::GemRunner.new.run(%w[install -lN] + Dir["vendor/cache/*.gem"])' &&
      "$(ruby gems/bin/pf2-bpf --path)" --version && ruby -e '#{PROFILE}'
    SH

    assert_match(/^pf2-bpf #{VERSION}.*Object#own/m, run.stdout)
  end

  def test_bundler_installs_the_platform_gem
    run = with_only_ruby(<<~SH)
      printf 'source "https://rubygems.org"\\ngem "pf2-bpf"\\n' >Gemfile &&
      ruby -e 'load Gem.bin_path("bundler", "bundle")' install --local && ruby -rbundler/setup -e '#{PROFILE}'
    SH

    assert_match(/Installing pf2-bpf #{VERSION} \(\w+-linux\).*Object#own/m, run.stdout)
  end

  def test_bundler_installs_the_plain_gem_from_a_git_url
    File.write(tmp("Gemfile"), %(gem "pf2-bpf", git: "file://#{E2E::ROOT}", ref: "HEAD"\n))
    env = { "GEM_HOME" => tmp("gems"), "PATH" => "#{File.dirname(E2E::PROGRAM)}:/usr/bin:/bin" }
    execute!("/usr/bin/ruby", "-e", 'load Gem.bin_path("bundler", "bundle")', "install", env:, chdir: tmp)
    script = "#{PROFILE}; puts $LOADED_FEATURES.grep(/bpf.rb/)"

    assert_match(/Object#own.*^#{tmp('gems')}/m,
                 execute!("/usr/bin/ruby", "-rbundler/setup", "-e", script, env:, chdir: tmp).stdout)
  end

  def test_the_archives_match_their_checksums_and_have_the_notices_and_sources
    execute!("sha256sum", "--check", *Dir["#{DIST}/*.sha256"], chdir: DIST)
    files = Dir["#{DIST}/*.tar*"].map { execute!("tar", "-tf", _1).stdout }.join

    %w[notices/libssl notices/LGPL-3 notices/curl glibc_ elfutils_ libmicrohttpd_ pf2-bpf.tar.gz].each do |name|
      assert_includes files, name
    end
  end

  private

  def with_only_ruby(script)
    work = E2E.directory("work")
    FileUtils.cp(Dir["#{DIST}/*.gem"], FileUtils.mkdir_p("#{work}/vendor/cache").first)
    command = ["/usr/bin/dash", "-c", "export HOME=/tmp GEM_HOME=/tmp/gems && cd /tmp && #{script}"]
    root = E2E.once(:only_ruby) { root_of("trixie", "ruby", "dash") }
    succeeded(start_container(root, command, capabilities: LEAST_CAPABILITIES, binds: { work => "/tmp" }).child.wait)
  end

  def root_of(suite = nil, *packages)
    E2E.directory("root").tap do |root|
      execute!("#{E2E::ROOT}/scripts/deb-root", suite, "amd64", root, *packages) if suite
      FileUtils.mkdir_p(%w[proc sys dev tmp etc].map { "#{root}/#{_1}" })
      FileUtils.install(E2E::PROGRAM, root, mode: 0o755)
      File.write("#{root}/etc/nsswitch.conf", NSS)
      File.write("#{root}/etc/hosts", "127.0.0.1 localhost\n")
      File.chmod(0o755, root)
    end
  end
end
