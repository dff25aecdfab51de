# frozen_string_literal: true

require "fileutils"

master = Process.pid
at_exit { FileUtils.rm_rf(ENV.fetch("REDMINE_DIR")) if Process.pid == master }
