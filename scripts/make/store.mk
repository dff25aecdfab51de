# The recording's views, as the bytes of a C array.
GENERATED += $(BUILD)/gen/views.sql.inc

$(BUILD)/gen/views.sql.inc: user/store/sqlite/views.sql
	@mkdir -p $(@D)
	$(Q)od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

# Synthetic recordings, for end-to-end tests and benchmarks.
SYNTHESIZE_SOURCES := tests/tools/synthesize.c $(wildcard tests/unit/support/synthetic*.c)
SYNTHESIZE_OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(SYNTHESIZE_SOURCES) $(filter user/base/% user/store/% user/report/%,$(SOURCES)) $(GENERATED_SOURCES))

$(BUILD)/obj/tests/%.o: PROJECT_FLAGS += -Itests/unit

.SECONDEXPANSION:
$(BUILD)/synthesize: $$(SYNTHESIZE_OBJECTS)
	@echo "  LINK  $@"
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

test-e2e: $(BUILD)/synthesize

-include $(SYNTHESIZE_SOURCES:%.c=$(BUILD)/obj/%.d)
