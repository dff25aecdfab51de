# The recording's schema, as the bytes of a C array.
GENERATED += $(BUILD)/gen/schema.sql.inc

$(BUILD)/gen/schema.sql.inc: user/store/schema.sql
	@mkdir -p $(@D)
	$(Q)od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@
