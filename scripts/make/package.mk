# Installing, and the packages: the .deb, the OCI image and the gem.
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
IMAGE ?= localhost/pf2-bpf:$(VERSION)
IMAGE_BUILDER ?= $(notdir $(shell command -v buildah || command -v podman || command -v docker))

.PHONY: install uninstall deb image image-root gem lint-types test-deploy

install: $(PROGRAM) manual ## install the program, its manual, completion and a systemd unit (PREFIX, DESTDIR)
	install -D -m 755 $(PROGRAM) "$(DESTDIR)$(BINDIR)/pf2-bpf"
	install -D -m 644 $(BUILD)/pf2-bpf.1 "$(DESTDIR)$(DATADIR)/man/man1/pf2-bpf.1"
	install -D -m 644 $(BUILD)/completions/pf2-bpf.bash "$(DESTDIR)$(DATADIR)/bash-completion/completions/pf2-bpf"
	install -D -m 644 $(BUILD)/completions/_pf2-bpf "$(DESTDIR)$(DATADIR)/zsh/site-functions/_pf2-bpf"
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/doc/pf2-bpf" LICENSE README.md $(wildcard CHANGELOG.md)
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/doc/pf2-bpf/docs" $(wildcard docs/*.md)
	install -D -m 644 deploy/systemd/pf2-bpf.service "$(DESTDIR)$(UNITDIR)/pf2-bpf.service"
	sed -i 's|^ExecStart=/usr/bin/|ExecStart=$(BINDIR)/|' "$(DESTDIR)$(UNITDIR)/pf2-bpf.service"

uninstall: ## remove what `make install` installed
	rm -f "$(DESTDIR)$(BINDIR)/pf2-bpf" "$(DESTDIR)$(DATADIR)/man/man1/pf2-bpf.1" \
		"$(DESTDIR)$(DATADIR)/bash-completion/completions/pf2-bpf" "$(DESTDIR)$(DATADIR)/zsh/site-functions/_pf2-bpf" \
		"$(DESTDIR)$(UNITDIR)/pf2-bpf.service"
	rm -rf "$(DESTDIR)$(DATADIR)/doc/pf2-bpf"

deb: $(PROGRAM) manual ## build build/pf2-bpf_VERSION_ARCH.deb
	$(Q)rm -rf $(BUILD)/deb
	$(Q)umask 022 && $(MAKE) -s install DESTDIR=$(abspath $(BUILD))/deb PREFIX=/usr
	$(Q)scripts/pack-deb $(BUILD)/deb $(VERSION) $(BUILD)

IMAGE_PROGRAM ?= $(PROGRAM)

image-root: $(IMAGE_PROGRAM)
	$(Q)rm -rf $(BUILD)/image
	$(Q)scripts/image-root $(IMAGE_PROGRAM) $(BUILD)/image

image: ## build the OCI image with buildah, podman or docker (IMAGE=name:tag)
	$(Q)$(MAKE) --no-print-directory image-root IMAGE_PROGRAM=$(BUILD)/static/pf2-bpf
	$(or $(IMAGE_BUILDER),$(error make image needs buildah, podman or docker)) build \
		--file deploy/Containerfile --build-arg VERSION=$(VERSION) --tag $(IMAGE) $(BUILD)/image

gem: ## build build/pf2-bpf-VERSION.gem
	@mkdir -p $(BUILD)
	$(Q)cd gem && gem build --silent pf2-bpf.gemspec --output $(abspath $(BUILD))/pf2-bpf-$(VERSION).gem

LINTERS += lint-types

lint-types: ## check the gem against its RBS signatures
	$(Q)scripts/steep

test-deploy: $(PROGRAM) ## try the .deb, the unit, the image and the manifests for real, as root (slow; NAME=regex)
	$(Q)scripts/deps extra/deploy extra/static
	$(Q)PF2_BPF=$(PROGRAM) $(TEST_RUBY) -w -e 'ARGV.shift.split.each { require "./#{_1}" }' -- \
		'$(wildcard tests/deploy/*_test.rb)' $(if $(NAME),--name '/$(NAME)/')
