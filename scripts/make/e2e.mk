# End-to-end tests. They run on Debian's Ruby, whatever is first on the PATH.
TEST_RUBY ?= /usr/bin/ruby

.PHONY: test test-e2e

test: test-unit test-e2e ## run the unit and the end-to-end tests

test-e2e: $(PROGRAM) ## run the end-to-end tests, as root (E2E=topic,topic NAME=regex RUBIES=conda-3.4,...)
	$(Q)PF2_BPF=$(PROGRAM) $(TEST_RUBY) -w tests/e2e/support/run.rb $(E2E) $(if $(NAME),--name '/$(NAME)/') $(E2E_FLAGS)
