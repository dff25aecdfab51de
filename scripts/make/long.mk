# The tests in tests/e2e/long: they take too long for CI, time something, or need a server.
RUN_LONG = PF2_BPF=$(PROGRAM) PF2_FIGURES=1 $(TEST_RUBY) -w tests/e2e/long/$(1)_test.rb $(if $(NAME),--name "/$(NAME)/")

.PHONY: test-soak test-collector test-fleet test-quota test-mysql test-storms

test-soak: $(PROGRAM) ## run the agent for 20 minutes under churn, as root (SOAK_MINUTES=20)
	$(Q)$(call RUN_LONG,soak)

test-collector: $(PROGRAM) ## push to the OpenTelemetry Collector's own receiver, as root
	$(Q)OTLP_SINK=$$(scripts/otlp-sink) && export OTLP_SINK && $(call RUN_LONG,collector)

test-fleet: $(PROGRAM) ## push fifty busy cgroups for two minutes to the mocks, as root
	$(Q)$(call RUN_LONG,fleet)

test-quota: $(PROGRAM) ## time a target's longest stall beside a throttled profiler, as root, on a quiet machine
	$(Q)$(call RUN_LONG,quota)

test-storms: $(PROGRAM) ## run storms of probes, forks and attaches on a preemptible kernel in QEMU, as root (STORM_KERNEL=sid)
	$(Q)STORM_CONSOLE=$(abspath $(BUILD))/storms-console.log $(call RUN_LONG,preemptible)

test-mysql: $(PROGRAM) ## follow a query over TLS from Ruby to TCP, as root (needs scripts/deps extra/mysql)
	$(Q)$(call RUN_LONG,mysql)

.PHONY: test-rig
test-rig: $(PROGRAM) ## profile Rails 8 with PostgreSQL on four servers, and its jobs, as root (needs micromamba)
	$(Q)scripts/rig-app install
	$(Q)$(call RUN_LONG,rig)
