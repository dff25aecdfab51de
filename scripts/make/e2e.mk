# End-to-end tests. They run on Debian's Ruby, whatever is first on the PATH, and in a UTF-8 locale.
# E2E_FLAGS go to minitest.
TEST_RUBY ?= env LC_ALL=C.UTF-8 /usr/bin/ruby

.PHONY: test-e2e test-source-rubies

test-e2e: $(PROGRAM) ## run the end-to-end tests, as root (E2E=topic,topic NAME=regex RUBIES=conda-3.4,...)
	$(Q)PF2_BPF=$(PROGRAM) $(TEST_RUBY) -w tests/e2e/support/run.rb $(E2E) $(if $(NAME),--name '/$(NAME)/') $(E2E_FLAGS)

test-source-rubies: ## build a musl Ruby and one without libruby.so, and run the matrix's tests on them
	scripts/deps extra/layouts
	scripts/rubies musl-3.3 static-3.3
	$(MAKE) test-e2e RUBIES=musl-3.3,static-3.3 NAME='_on_(musl|static)'
