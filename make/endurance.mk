# Many sandboxes, large ones and long lives. See docs/endurance.md.

ENDURANCE_SOURCE := harness/tests/programs/endurance
ENDURANCE_BUILD := $(BUILD)/tests/endurance
ENDURANCE_SOURCES := $(wildcard $(ENDURANCE_SOURCE)/*.c)
ENDURANCE_PROGRAMS := $(ENDURANCE_SOURCES:$(ENDURANCE_SOURCE)/%.c=$(ENDURANCE_BUILD)/%)
ENDURANCE_FLAGS := $(RUNTIME_TEST_FLAGS) -iquote $(RUNTIME_TEST_SOURCE)
TIDY_ENDURANCE := $(addprefix tidy/,$(ENDURANCE_SOURCES))

$(ENDURANCE_PROGRAMS): $(ENDURANCE_BUILD)/%: $(ENDURANCE_SOURCE)/%.c \
		$(wildcard $(ENDURANCE_SOURCE)/*.h $(RUNTIME_TEST_SOURCE)/*.h) \
		runtime/driver/amphibox_ioctl.h extracted/c/hypercalls.h
	@mkdir -p $(@D)
	$(CC) $(ENDURANCE_FLAGS) -static -s $< -o $@

.PHONY: test-endurance $(TIDY_ENDURANCE)

# pytest enters this folder only when it is named. -rP shows the figures that the tests print.
test-endurance: build-tests
	$(PYTEST) -rP harness/tests/endurance

$(TIDY_ENDURANCE): tidy/%:
	clang-tidy --quiet $* -- $(ENDURANCE_FLAGS) -fno-caret-diagnostics

TEST_PRODUCTS += $(ENDURANCE_PROGRAMS)
TIDY_TARGETS += $(TIDY_ENDURANCE)
TEST_FULL_TARGETS += test-endurance
