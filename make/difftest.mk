# Differential tests of the model against the generated C, on the host and inside the hypervisor.

DIFFTEST := $(BUILD)/bin/amphibox-difftest
DIFFTEST_SOURCE := harness/tests/programs/difftest
DIFFTEST_BUILD := $(BUILD)/difftest
DIFFTEST_OPTIONS ?=

DIFFTEST_LANGUAGE := -std=c11 -iquote extracted/c -DMONITOR_TRACING
DIFFTEST_FLAGS := $(DIFFTEST_LANGUAGE) -g -Wall -Wextra -Werror
DIFFTEST_HOST_INPUTS := $(DIFFTEST_SOURCE)/host.c extracted/c/monitor.c extracted/c/monitor.h \
	extracted/c/hypercalls.h make/difftest.mk

# Address randomization on recent kernels can make gcc 12's ASan crash in a movable program.
$(DIFFTEST_BUILD)/sanitized: $(DIFFTEST_HOST_INPUTS)
	@mkdir -p $(@D)
	gcc $(DIFFTEST_FLAGS) -O1 -no-pie -fsanitize=address,undefined,bounds-strict \
		-fno-sanitize-recover=all $(filter %.c,$^) -o $@

# Unoptimized, so that each operand of && and || is a branch, and without a sanitizer's branches.
$(DIFFTEST_BUILD)/counted: $(DIFFTEST_HOST_INPUTS)
	@mkdir -p $(@D)
	gcc $(DIFFTEST_FLAGS) -O0 --coverage -c extracted/c/monitor.c -o $@.o
	gcc $(DIFFTEST_FLAGS) -O1 $< $@.o -lgcov -o $@

$(eval $(call hypervisor-image,difftest/tapped,-DMONITOR_TRACING,$(DIFFTEST_SOURCE)/tap.c, \
	--wrap=monitor_boot --wrap=monitor_hypercall --wrap=hypercall_serve --wrap=linux_load \
	--wrap=br_sha256_init))

$(BUILD)/difftest/tapped.objects/$(DIFFTEST_SOURCE)/tap.c.o: $(DIFFTEST_SOURCE)/tap.h

$(DIFFTEST_BUILD)/agent.elf: $(DIFFTEST_SOURCE)/agent.S $(DIFFTEST_SOURCE)/tap.h $(GLUE_HEADERS) \
		$(HYPERCALL_MACROS)
	@mkdir -p $(@D)
	gcc -iquote hypervisor-glue -iquote extracted/c -nostdlib -static \
		-Wl,-n,-Ttext=0,-eos_entry,--build-id=none $< -o $@

$(DIFFTEST_BUILD)/agent.bin: $(DIFFTEST_BUILD)/agent.elf
	objcopy --output-target=binary --only-section=.text $< $@

$(DIFFTEST_BUILD)/agent.symbols: $(DIFFTEST_BUILD)/agent.elf
	nm $< > $@

$(DIFFTEST): harness/difftest.sh
	install -D $< $@
	ln -sfn $(CURDIR)/harness $(DIFFTEST_BUILD)/harness

$(DIFFTEST): | $(MODEL) $(VENV_STAMP) $(addprefix $(DIFFTEST_BUILD)/, \
	sanitized counted tapped.elf agent.elf agent.bin agent.symbols)

.PHONY: difftest difftest-quick difftest-full difftest-full-host difftest-full-qemu \
	difftest-machines tidy-difftest

difftest: test-packages
	@$(MAKE) --no-print-directory difftest-quick

difftest-quick: $(DIFFTEST)
	$(DIFFTEST) host --steps 60000 $(DIFFTEST_OPTIONS)
	$(DIFFTEST) qemu --steps 2000 $(DIFFTEST_OPTIONS)

difftest-full: difftest-full-host difftest-full-qemu difftest-machines

difftest-full-host: $(DIFFTEST)
	$(DIFFTEST) host --steps 1000000 $(DIFFTEST_OPTIONS)

difftest-full-qemu: $(DIFFTEST)
	$(DIFFTEST) qemu --steps 30000 $(DIFFTEST_OPTIONS)

difftest-machines: $(DIFFTEST)
	$(DIFFTEST) qemu --cpus 2 --iommu intel --steps 3000 $(DIFFTEST_OPTIONS)
	$(DIFFTEST) intel --cpus 2 --steps 300 $(DIFFTEST_OPTIONS)
	$(DIFFTEST) ryzen --steps 300 $(DIFFTEST_OPTIONS)

tidy-difftest:
	clang-tidy --quiet $(DIFFTEST_SOURCE)/host.c -- $(DIFFTEST_LANGUAGE)
	clang-tidy --quiet $(DIFFTEST_SOURCE)/tap.c -- $(HYPERVISOR_LANGUAGE)

TEST_PRODUCTS += $(DIFFTEST)
TIDY_TARGETS += tidy-difftest
TEST_TARGETS += difftest-quick
TEST_FULL_TARGETS += difftest-full
