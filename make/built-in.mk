# The programs that lie within the service runtime's image, and what tests them.

BUILT_IN_BUILD := $(RUNTIME_BUILD)/built-in
BUILT_IN_SOURCES := $(wildcard runtime/built-in/*.c)
BUILT_IN_PROGRAMS := $(BUILT_IN_SOURCES:runtime/built-in/%.c=$(BUILT_IN_BUILD)/%.elf)
BUILT_IN_FLAGS := $(RUNTIME_FLAGS) -Iinclude -U_FORTIFY_SOURCE

$(BUILT_IN_BUILD)/handler_server.elf: LINKING := -nostartfiles -fPIE -pie -Wl,-z,now
$(BUILT_IN_BUILD)/relay.elf: LINKING := -ffreestanding -nostdlib -static -fno-pie -no-pie

$(BUILT_IN_BUILD)/%.elf: runtime/built-in/%.c make/built-in.mk
	@mkdir -p $(@D)
	$(CC) $(BUILT_IN_FLAGS) $(RUNTIME_BUILD_FLAGS) -Os -fno-stack-protector -fcf-protection=none \
		-fno-asynchronous-unwind-tables -s -Wl,-e,start,-z,noseparate-code,--build-id=none \
		$< $(LINKING) -o $@

-include $(BUILT_IN_PROGRAMS:.elf=.d)

BUILT_IN_OBJECT := $(RUNTIME_BUILD)/sandbox/runtime/sandbox/built_in.S.o

$(BUILT_IN_OBJECT): $(BUILT_IN_PROGRAMS)
$(BUILT_IN_OBJECT): private SANDBOX_BUILD_FLAGS += -I$(BUILT_IN_BUILD)

HANDLER_HEADER := include/amphibox/handler.h
HANDLER_SOURCES := examples/handler/counter.c harness/tests/programs/handlers/shouter.c
HANDLER_LIBRARIES := $(patsubst %.c,$(BUILD)/tests/handlers/%.so,$(notdir $(HANDLER_SOURCES)))

$(BUILD)/$(HANDLER_HEADER): $(HANDLER_HEADER)
	install -D -m 644 $< $@

$(BUILD)/tests/handlers/counter.so: $(word 1,$(HANDLER_SOURCES))
$(BUILD)/tests/handlers/shouter.so: $(word 2,$(HANDLER_SOURCES))

$(HANDLER_LIBRARIES): $(HANDLER_HEADER)
	@mkdir -p $(@D)
	$(CC) -Iinclude -O1 -Wall -Wextra -Werror -shared -fPIC $(filter %.c,$^) -o $@

PRODUCTS += $(BUILD)/$(HANDLER_HEADER)
TEST_PRODUCTS += $(HANDLER_LIBRARIES)

.PHONY: tidy-built-in

tidy-built-in:
	for file in $(BUILT_IN_SOURCES) $(HANDLER_SOURCES); do \
		clang-tidy --quiet $$file -- $(BUILT_IN_FLAGS) -fno-caret-diagnostics || exit; done

TIDY_TARGETS += tidy-built-in
