# A cross build for arm64 on an x86-64 Debian 12, and its tests in QEMU. `scripts/deps extra/arm64` installs the tools.
ARM64_BUILD := $(BUILD)/arm64
ARM64_PROGRAM ?= pf2-bpf
ARM64_TESTS ?= smoke,native,native_code

# Debian 13 signs return addresses throughout. QEMU's own cipher for that is far faster than the standard one.
ARM64_GUEST_bookworm := VM_CPU=max,pauth=off,sve=off scripts/vm-run 6.1-arm64 -- env RUBIES=debian-3.1
ARM64_GUEST_trixie := VM_CPU=max,pauth-impdef=on,sve=off scripts/vm-run 6.12-arm64 -- env RUBIES=debian-3.3 PF2_SIGNS=1
# Linux 6.1 on arm64 has no hook for sockets.
ARM64_OPTIONS_bookworm := --exclude /requests_are_counted/
# Debian 13's Ruby has no GC probes, and its libc's `read` is a jump, which leaves no frame.
ARM64_OPTIONS_trixie := --exclude '/marked_by_probes|from_ruby_through_c_to_the_kernel/'

.PHONY: arm64 test-arm64

arm64: ## cross-build build/arm64/pf2-bpf
	$(Q)root=$$(scripts/arm64-root bookworm) && \
		PKG_CONFIG_SYSROOT_DIR=$$root PKG_CONFIG_LIBDIR=$$root/usr/lib/aarch64-linux-gnu/pkgconfig:$$root/usr/share/pkgconfig \
		$(MAKE) --no-print-directory BUILD=$(ARM64_BUILD) CC="aarch64-linux-gnu-gcc --sysroot=$$root" CROSS_ROOT=$$root $(ARM64_GOAL)

test-arm64: test-arm64-bookworm test-arm64-trixie ## test that build in QEMU, on Debian 12 and 13 (ARM64_TESTS=topic,topic)

# Debian 13 has another release of Zydis.
test-arm64-%: arm64
	$(Q)install -D -t $(ARM64_BUILD)/lib "$$(scripts/arm64-root bookworm)"/usr/lib/aarch64-linux-gnu/libZy*.so.*
	$(Q)root=$$(scripts/arm64-root $*) && VM_ROOT=$$root VM_MEM=2048 VM_TIMEOUT=3600 $(ARM64_GUEST_$*) \
		PF2_BPF=$(ARM64_BUILD)/$(ARM64_PROGRAM) PF2_FIGURES=1 PF2_PATIENCE=600 PF2_EMULATED=1 MT_CPU=1 \
		LD_LIBRARY_PATH=$(abspath $(ARM64_BUILD))/lib ruby -w tests/e2e/support/run.rb $(ARM64_TESTS) $(ARM64_OPTIONS_$*) $(if $(NAME),--name '/$(NAME)/')
