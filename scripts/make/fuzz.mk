# libFuzzer targets, under ASan and UBSan: tests/fuzz/NAME_fuzz.c, with its seeds in tests/fuzz/seeds/NAME/.
# What a run adds to the corpus, and what it finds, stays in build/fuzz/.
FUZZ_SECONDS ?= 600
FUZZ_NAMES := $(or $(FUZZ),$(patsubst tests/fuzz/%_fuzz.c,%,$(sort $(wildcard tests/fuzz/*_fuzz.c))))
FUZZERS := $(FUZZ_NAMES:%=$(BUILD)/fuzz/%_fuzz)
FUZZ_OBJECTS = $(patsubst %.c,$(BUILD)/fuzz/obj/%.o,$(filter-out user/cli/%,$(SOURCES)) $(GENERATED_SOURCES))
FUZZ_LIMITS := -timeout=25 -rss_limit_mb=2048 -close_fd_mask=3

.PHONY: fuzz test-fuzz
.SECONDEXPANSION:
.PRECIOUS: $(BUILD)/fuzz/obj/%.o

$(BUILD)/fuzz/obj/%.o: %.c | $$(GENERATED)
	@echo "  CC    $< (fuzz)"
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(PROJECT_FLAGS) -Itests/unit $(WARNINGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

$(BUILD)/fuzz/obj/user/record/capture/programs.o: $$(BPF_SKELETON)

$(BUILD)/fuzz/libpf2.a: $$(FUZZ_OBJECTS)
	$(Q)rm -f $@ && $(AR) rcsTP $@ $^

$(BUILD)/fuzz/%_fuzz: $(BUILD)/fuzz/obj/tests/fuzz/%_fuzz.o $(BUILD)/fuzz/libpf2.a
	@echo "  LINK  $@"
	$(Q)$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS)

$(BUILD)/fuzz/ruby_fuzz $(BUILD)/fuzz/heap_fuzz: \
	$(patsubst %.c,$(BUILD)/fuzz/obj/%.o,$(wildcard tests/unit/support/fake_ruby*.c))

fuzz: $(FUZZ_NAMES:%=fuzz-run-%) ## fuzz each parser (FUZZ=name for one, FUZZ_SECONDS=600 each; -j runs several)

test-fuzz: $(FUZZ_NAMES:%=fuzz-replay-%) ## replay the fuzzers' seeds

fuzz-run-%: $(BUILD)/fuzz/%_fuzz
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	$< $(FUZZ_LIMITS) -max_total_time=$(FUZZ_SECONDS) -verbosity=0 -print_final_stats=1 \
		-artifact_prefix=$(BUILD)/fuzz/$*- $(BUILD)/fuzz/corpus/$* tests/fuzz/seeds/$*

fuzz-replay-%: $(BUILD)/fuzz/%_fuzz
	@echo "  SEEDS $* ($(words $(or $(wildcard tests/fuzz/seeds/$*/*),$(error tests/fuzz/seeds/$* has no seeds))))"
	$(Q)$< $(FUZZ_LIMITS) -runs=0 -artifact_prefix=$(BUILD)/fuzz/$*- tests/fuzz/seeds/$* 2>$<.log || { cat $<.log; false; }

.SECONDARY: $(FUZZERS)

-include $(shell find $(BUILD)/fuzz/obj -name '*.d' 2>/dev/null)
