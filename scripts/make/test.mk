.PHONY: test test-programs test-all
.SECONDEXPANSION:

test-programs: $$(UNIT_PROGRAM) $$(FUZZERS) $(BUILD)/synthesize $(BUILD)/capture $(BUILD)/multiply

test: test-unit test-fuzz test-e2e ## run all tests, as root (scripts/test first installs what they need)

# Every target that `make test` leaves out and that passes or fails.
ON_REQUEST := test-source-rubies test-arm64-bookworm test-arm64-trixie test-mysql test-soak test-quota test-storms \
	test-rig test-fleet test-collector test-deploy test-static test-static-arm64 fuzz

# One at a time, since some time things. Each target's output is also kept in $(BUILD)/test-all.
test-all: ## run all tests and then every one that runs on request, as root; takes hours, and ends with a list of results
	$(Q)MAKE='$(MAKE_COMMAND)' scripts/run-targets $(BUILD)/test-all test-unit test-fuzz test-e2e $(ON_REQUEST)
