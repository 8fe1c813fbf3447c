# The hostile programs, runtimes, kernel module and hypervisor of the isolation tests.

ISOLATION_SOURCE := harness/tests/programs/isolation
ISOLATION_BUILD := $(BUILD)/tests/isolation
ISOLATION_HEADERS := $(wildcard $(ISOLATION_SOURCE)/*.h $(ISOLATION_SOURCE)/*.inc) \
	hypervisor-glue/x86.h $(HYPERCALL_MACROS) $(wildcard runtime/driver/amphibox_*.h) \
	extracted/c/hypercalls.h
ISOLATION_INCLUDES := -iquote hypervisor-glue -iquote runtime/driver -iquote extracted/c

ISOLATION_PROGRAMS := drive_intruder hold_secret kexec misbehave misuse_driver scan_memory
ISOLATION_PROGRAMS += race_driver drive_messenger
INTRUDER_ATTEMPTS := $(shell sed -n 's/^ *\.macro attempt_//p' $(ISOLATION_SOURCE)/intruder.S)
wrapped-in = $(shell sed -n 's/.* __wrap_\([a-z0-9_]*\).*/\1/p' $(ISOLATION_SOURCE)/$1)
FAULTY_FUNCTIONS := $(call wrapped-in,faults.c)
RECORDED_FUNCTIONS := $(sort $(call wrapped-in,recorder.c))

FLAT_BINARY_FLAGS := $(ISOLATION_INCLUDES) -nostdlib -static -Wl,--oformat=binary,-Ttext=0,-e0 \
	-Wl,--build-id=none

$(ISOLATION_PROGRAMS:%=$(ISOLATION_BUILD)/%): $(ISOLATION_BUILD)/%: $(ISOLATION_SOURCE)/%.c \
		$(ISOLATION_HEADERS)
	@mkdir -p $(@D)
	gcc -std=gnu11 -O2 -Wall -Wextra -Werror -static $(ISOLATION_INCLUDES) $< -o $@

$(ISOLATION_BUILD)/intruder-%.bin: $(ISOLATION_SOURCE)/intruder.S $(ISOLATION_HEADERS)
	@mkdir -p $(@D)
	gcc $(FLAT_BINARY_FLAGS) -DATTEMPT=attempt_$* $< -o $@

$(ISOLATION_BUILD)/%_runtime.bin: $(ISOLATION_SOURCE)/%_runtime.S $(ISOLATION_HEADERS)
	@mkdir -p $(@D)
	gcc $(FLAT_BINARY_FLAGS) $< -o $@

$(eval $(call kernel-module,$(ISOLATION_BUILD)/probe.ko,hypervisor-glue/x86.h \
	hypervisor-glue/hypercall.inc $(sort $(wildcard $(ISOLATION_SOURCE)/probe*)) \
	$(ISOLATION_SOURCE)/canaries.inc))

$(eval $(call hypervisor-image,amphibox-faulty,,$(ISOLATION_SOURCE)/faults.c, \
	$(FAULTY_FUNCTIONS:%=--wrap=%)))

$(eval $(call hypervisor-image,amphibox-recorder,-DMONITOR_TRACING,$(ISOLATION_SOURCE)/recorder.c, \
	$(RECORDED_FUNCTIONS:%=--wrap=%)))

isolation-products: $(BUILD)/amphibox-recorder.elf $(ISOLATION_BUILD)/jail_runtime.bin \
	$(ISOLATION_BUILD)/startup_runtime.bin

.PHONY: isolation-products tidy-isolation
isolation-products: $(BUILD)/amphibox-faulty.elf $(addprefix $(ISOLATION_BUILD)/, \
	$(ISOLATION_PROGRAMS) $(INTRUDER_ATTEMPTS:%=intruder-%.bin) canary_runtime.bin \
	chain_runtime.bin event_runtime.bin churn_runtime.bin messenger_runtime.bin probe.ko)

tidy-isolation: $(KERNEL_STAMP)
	clang-tidy --quiet $(ISOLATION_PROGRAMS:%=$(ISOLATION_SOURCE)/%.c) -- -std=gnu11 \
		$(ISOLATION_INCLUDES)
	clang-tidy --quiet $(wildcard $(ISOLATION_SOURCE)/probe_*.c) -- $(MODULE_TIDY_FLAGS)
	clang-tidy --quiet $(ISOLATION_SOURCE)/faults.c $(ISOLATION_SOURCE)/recorder.c -- \
		$(HYPERVISOR_LANGUAGE)

TEST_PRODUCTS += isolation-products
TIDY_TARGETS += tidy-isolation
