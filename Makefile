# `make help` lists the targets. Each file in scripts/make adds those of one topic.
VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

PACKAGES := libbpf libdw libelf liblzma sqlite3 zlib jansson libprotobuf-c libcurl libmicrohttpd ncursesw
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes
PROJECT_FLAGS := -std=gnu17 -D_GNU_SOURCE -DPF2_VERSION='"$(VERSION)"' -pthread -Iuser -Ibpf -isystem $(BUILD)/gen \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(PACKAGES)))
HARDENING := -D_FORTIFY_SOURCE=2 -fstack-protector-strong
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
LIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lZydis -liberty -lm -pthread

SOURCES := $(sort $(shell find user -name '*.c'))
# Topics add to these two: files that must exist before any source compiles, and generated C files to link in.
GENERATED :=
GENERATED_SOURCES :=

PROGRAM := $(BUILD)/pf2-bpf
Q := $(if $(V),,@)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all clean help

include $(sort $(wildcard scripts/make/*.mk))

OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(SOURCES) $(GENERATED_SOURCES))

all: $(PROGRAM) ## build build/pf2-bpf

$(PROGRAM): $(OBJECTS)
	@echo "  LINK  $@"
	$(Q)$(CC) $(CFLAGS) -Wl,-z,relro,-z,now $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@echo "  CC    $<"
	@mkdir -p $(@D)
	$(Q)$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

clean: ## remove all that was built
	rm -rf $(BUILD) compile_commands.json

help: ## list the targets
	@sed -n 's/^\([a-z][a-z0-9_.-]*\):.* ## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | sort | expand -t 24

-include $(OBJECTS:.o=.d)
