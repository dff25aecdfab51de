# The manual page and shell completion, which the program prints from its tables of commands and options.
MANUAL_FILES := $(BUILD)/pf2-bpf.1 $(BUILD)/completions/pf2-bpf.bash $(BUILD)/completions/_pf2-bpf

.PHONY: manual
manual: $(MANUAL_FILES) ## write the manual page, and completion for bash and zsh

$(BUILD)/pf2-bpf.1: HELP_TOPIC := manual
$(BUILD)/completions/pf2-bpf.bash: HELP_TOPIC := bash
$(BUILD)/completions/_pf2-bpf: HELP_TOPIC := zsh

$(MANUAL_FILES): $(PROGRAM)
	@echo "  GEN   $@"
	@mkdir -p $(@D)
	$(Q)$(PROGRAM) help $(HELP_TOPIC) > $@
