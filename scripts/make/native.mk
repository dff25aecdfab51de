.PHONY: test-mysql

test-mysql: $(PROGRAM) ## follow a query over TLS from Ruby to TCP, as root (needs scripts/deps extra/mysql)
	$(Q)$(call RUN_LONG,mysql)
