# One file that needs no library. It is linked from the same objects as the plain build.
STATIC := $(BUILD)/static/pf2-bpf
STATIC_ARCH = $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
STATIC_WRAPS := dlopen curl_easy_init setlocale newterm _nc_read_entry2
STATIC_LIBS := curl microhttpd Zydis Zycore ssl crypto bpf dw elf lzma bz2 sqlite3 z jansson protobuf-c ncursesw tinfo iberty m

.PHONY: static static-arm64 dist platform-gem test-static test-static-arm64
.SECONDEXPANSION:

static: $(STATIC) ## build build/static/pf2-bpf, which runs on any distribution (first: sudo scripts/deps extra/static)

# glibc warns of each call that could load an NSS module. portable.c sees to it that none does.
$(STATIC): $$(OBJECTS) $(BUILD)/obj/deploy/static/portable.o
	@echo "  LINK  $@"
	@mkdir -p $(@D)
	$(Q)prefix=$$(scripts/static-libraries $(CROSS_ROOT)) && \
		{ $(CC) -static-pie -s -Wl,--gc-sections,-z,relro,-z,now $(STATIC_WRAPS:%=-Wl,--wrap=%) -o $@ $^ \
			-L$$prefix/lib $(STATIC_LIBS:%=-l%) -pthread 2>$@.log || { cat $@.log; false; }; }

static-arm64: ## cross-build build/arm64/static/pf2-bpf
	$(Q)$(MAKE) --no-print-directory arm64 ARM64_GOAL=$(or $(ARM64_GOAL),static)

dist: $(STATIC) ## pack the static build with its notices, and what relinking it takes, into build/dist
	$(Q)scripts/pack-dist $(STATIC) "$$(scripts/static-libraries $(CROSS_ROOT))" pf2-bpf-$(VERSION)-$(STATIC_ARCH)-linux $(BUILD)/dist

platform-gem: dist ## build the gem that carries the static build, into build/dist
	$(Q)rm -rf $(BUILD)/gem && cp -r gem $(BUILD)/gem
	$(Q)install -D $(STATIC) $(BUILD)/gem/libexec/pf2-bpf
	$(Q)tar -xJf $(BUILD)/dist/pf2-bpf-$(VERSION)-$(STATIC_ARCH)-linux.tar.xz -C $(BUILD)/gem --strip-components=1 --wildcards '*/notices'
	$(Q)cd $(BUILD)/gem && PF2_BPF_GEM_PLATFORM=$(STATIC_ARCH)-linux gem build --silent pf2-bpf.gemspec \
		--output $(abspath $(BUILD))/dist/pf2-bpf-$(VERSION)-$(STATIC_ARCH)-linux.gem

test-static: ## try the static build and its gem in other distributions' roots, as root (NAME=regex)
	$(Q)scripts/deps extra/static
	$(Q)$(MAKE) --no-print-directory platform-gem
	$(Q)PF2_BPF=$(STATIC) $(TEST_RUBY) -w tests/e2e/long/static_test.rb $(if $(NAME),--name '/$(NAME)/')

test-static-arm64: ## run the smoke tests on the static build for arm64, in QEMU
	$(Q)$(MAKE) --no-print-directory test-arm64-bookworm ARM64_GOAL=static ARM64_PROGRAM=static/pf2-bpf ARM64_TESTS=smoke
