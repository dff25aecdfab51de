# The table of Ruby's layouts is committed, so that building needs neither Ruby's headers nor a network.
# Public headers come from conda-forge's builds. For a release that it lacks, give RUBY_PREFIX=/where/it/is/installed.
.PHONY: layouts

layouts: ## regenerate user/inspect/ruby/layouts.inc, as root (RELEASE=4.1 once it has been ported to)
	$(Q)scripts/deps extra/layouts
	$(Q)scripts/rubies $(addprefix conda-,2.7 3.2 3.3 3.4 4.0 $(RELEASE))
	$(Q)$(TEST_RUBY) scripts/generate-layouts $(RUBY_PREFIX)
