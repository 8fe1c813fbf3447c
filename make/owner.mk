# The owner's tool for secure folders, and the tests of the engine that need no machine.

OWNER_BUILD := $(RUNTIME_BUILD)/owner
OWNER_SOURCES := $(wildcard runtime/owner/*.c)
OWNER_OBJECTS := $(patsubst %,$(OWNER_BUILD)/%.o,$(OWNER_SOURCES) $(SECURE_SOURCES))

$(OWNER_BUILD)/%.o: % make/owner.mk
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_FLAGS) $(LAUNCHER_BUILD_FLAGS) -c $< -o $@

$(BUILD)/amphibox-owner: $(OWNER_OBJECTS)
	$(CC) -static-pie -Wl,-z,relro,-z,now $^ -lbearssl -o $@ \
		-Wl,--trace,--trace > $@.inputs

-include $(OWNER_OBJECTS:.o=.d)

# Undefined behaviour ends the test that loads it.
$(BUILD)/tests/secure-engine.so: $(SECURE_SOURCES) runtime/owner/check.c \
		$(wildcard runtime/secure/*.h runtime/owner/*.h)
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -g -fsanitize=undefined -fsanitize-undefined-trap-on-error \
		-fPIC -shared $(filter %.c,$^) -lbearssl -o $@

TIDY_OWNER := $(addprefix tidy-owner/,$(OWNER_SOURCES) $(SECURE_SOURCES))

.PHONY: $(TIDY_OWNER)

$(TIDY_OWNER): tidy-owner/%:
	clang-tidy --quiet $* -- $(RUNTIME_FLAGS) -fno-caret-diagnostics

PRODUCTS += $(BUILD)/amphibox-owner
TEST_PRODUCTS += $(BUILD)/tests/secure-engine.so
TIDY_TARGETS += $(TIDY_OWNER)
