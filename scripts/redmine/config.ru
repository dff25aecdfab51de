# frozen_string_literal: true

load ENV["REDMINE_PRELOAD"] if ENV["REDMINE_PRELOAD"]
require File.join(ENV.fetch("REDMINE_ROOT"), "config/environment")
Rails.logger.level = :warn
run Rails.application
