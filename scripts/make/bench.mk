# BENCH_SECONDS (4) is the length of each measurement and BENCH_ROUNDS (3) their number; docs/performance.md has the rest.
.PHONY: bench bench-labels

# The last release, built from the history, is one of the peers.
.SECONDEXPANSION:
RELEASED_COMMIT := 4beba8d
RELEASED := $(BUILD)/released-$(RELEASED_COMMIT)/build/pf2-bpf

$(RELEASED):
	$(Q)mkdir -p $(BUILD)/released-$(RELEASED_COMMIT)
	$(Q)git archive $(RELEASED_COMMIT) | tar -x -C $(BUILD)/released-$(RELEASED_COMMIT)
	$(Q)$(MAKE) --silent -C $(BUILD)/released-$(RELEASED_COMMIT) BUILD=build all build/synthesize >/dev/null

# The program, as it would run on a host with many times the CPUs and workers.
$(BUILD)/multiply: $$(OBJECTS) $(BUILD)/obj/tests/tools/multiply.o
	@echo "  LINK  $@"
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=queue_offer,--wrap=queue_put,--wrap=account_new -o $@ $^ $(LIBS)

-include $(BUILD)/obj/tests/tools/multiply.d

bench: $(PROGRAM) $(RELEASED) $(BUILD)/synthesize $(BUILD)/multiply ## measure our cost beside other profilers', as root (BENCH=part,part BENCH_SECONDS=4)
	$(Q)tests/bench/install-peers
	$(Q)PF2_BPF=$(PROGRAM) PF2_RELEASED=$(abspath $(RELEASED)) $(TEST_RUBY) tests/bench/run.rb $(BENCH)

bench-labels: ## measure the cost of the gem's with_labels
	$(Q)$(TEST_RUBY) tests/bench/labels.rb
