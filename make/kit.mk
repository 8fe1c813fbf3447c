# The hardware kit: a root file system that runs the isolation tests' programs and records a trace.

KIT_SOURCE := harness/kit
KIT_BUILD := $(BUILD)/kit
KIT_SOURCES := $(sort $(wildcard $(KIT_SOURCE)/*.c))
KIT_HEADERS := $(wildcard $(KIT_SOURCE)/*.h) $(ISOLATION_HEADERS)
KIT_FLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -Wall -Wextra -Werror $(ISOLATION_INCLUDES) \
	-iquote $(ISOLATION_SOURCE)

KIT_ATTEMPTS := read_memory write_memory read_port write_port read_msr read_debug_register \
	hypercall triple_fault spin
KIT_FILES := $(KIT_SOURCE)/init $(KIT_BUILD)/kit $(KIT_BUILD)/puppet.bin \
	$(addprefix $(ISOLATION_BUILD)/,drive_intruder hold_secret misbehave scan_memory probe.ko \
		canary_runtime.bin event_runtime.bin $(KIT_ATTEMPTS:%=intruder-%.bin))

$(KIT_BUILD)/kit: $(KIT_SOURCES) hypervisor-glue/x86.S $(KIT_HEADERS)
	@mkdir -p $(@D)
	gcc $(KIT_FLAGS) -static -s $(filter %.c %.S,$^) -o $@

$(KIT_BUILD)/puppet.bin: $(KIT_SOURCE)/puppet_runtime.S $(KIT_HEADERS)
	@mkdir -p $(@D)
	gcc $(FLAT_BINARY_FLAGS) -iquote $(ISOLATION_SOURCE) $< -o $@

# Each names the hypervisor that it is to boot with.
$(KIT_BUILD)/amphibox.cpio $(KIT_BUILD)/amphibox-faulty.cpio: $(KIT_BUILD)/%.cpio: $(BUILD)/%.elf \
		scripts/make-kit scripts/pack-folder $(BUILD)/initramfs.cpio $(KIT_FILES)
	scripts/make-kit $(BUILD) $< $(KIT_FILES) > $@

.PHONY: tidy-kit

# Given several files, clang-tidy 14 loses track of va_start.
tidy-kit:
	for source in $(KIT_SOURCES); do clang-tidy --quiet $$source -- $(KIT_FLAGS) || exit; done

TEST_PRODUCTS += $(KIT_BUILD)/amphibox.cpio $(KIT_BUILD)/amphibox-faulty.cpio
TIDY_TARGETS += tidy-kit
