# frozen_string_literal: true

# Fills an empty Redmine with one public project: 200 issues and a long wiki page.

require "./config/environment"

WORDS = %w[cache query thread render socket index login export timeout upload report mail].freeze
RANDOM = Random.new(1)

def text(words) = Array.new(words) { WORDS.sample(random: RANDOM) }.join(" ")

def create_issue(project, author, index)
  start_date = Date.today + (index % 30)
  issue = Issue.create!(project:, author:, tracker: project.trackers[index % project.trackers.size], subject: text(5),
                        description: "h2. #{text(3)}\n\n*#{text(2)}* #{text(80)}\n\n* #{text(6)}\n* see ##{index}",
                        start_date:, due_date: start_date + 10, done_ratio: index % 10 * 10)
  (index % 4).times { Journal.create!(journalized: issue, user: author, notes: text(30), notify: false) }
end

def create_wiki(project, author)
  body = Array.new(20) { |index| "h2. #{text(3)}\n\n#{text(60)} ##{index + 1}" }.join("\n\n")
  page = WikiPage.new(wiki: project.reload.wiki, title: "Wiki")
  page.save_with_content(WikiContent.new(text: body, author:)) or abort "the wiki page was not saved"
end

ActiveRecord::Tasks::DatabaseTasks.migrate
ActiveRecord::Base.descendants.each(&:reset_column_information)
Redmine::DefaultData::Loader.load("en") if Redmine::DefaultData::Loader.no_data?
Setting.notified_events = []
Setting.rest_api_enabled = "1"
Setting.login_required = "0"

ActiveRecord::Base.transaction do
  User.current = admin = User.find_by!(login: "admin")
  project = Project.create!(name: "Demo", identifier: "demo", is_public: true, description: text(40),
                            trackers: Tracker.all, enabled_module_names: %w[issue_tracking wiki gantt calendar news])
  200.times { create_issue(project, admin, _1) }
  create_wiki(project, admin)
end
